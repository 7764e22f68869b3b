# For sea_otter: introduce where there are no otters, else anti-poaching.
_target_: policysearch.FixedRule
rule: introduce_then_protect
