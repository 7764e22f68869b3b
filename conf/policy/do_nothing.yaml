# Leave the system alone.
_target_: policysearch.FixedRule
rule: do_nothing
