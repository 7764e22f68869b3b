# The problem's own rule of thumb.
_target_: policysearch.FixedRule
rule: null
