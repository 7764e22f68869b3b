# For fire.
_target_: policysearch.policies.FixedRule
rule: never_burn
