# Leave the system alone.
_target_: policysearch.policies.FixedRule
rule: do_nothing
