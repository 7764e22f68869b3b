# For fire.
_target_: policysearch.FixedRule
rule: never_burn
