# For walleye.
_target_: policysearch.FixedRule
rule: constant_rate
