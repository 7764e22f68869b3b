# For levers: each at its lowest setting.
_target_: policysearch.FixedRule
rule: lowest
