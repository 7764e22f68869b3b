# The problem's own rule of thumb.
_target_: policysearch.policies.FixedRule
rule: null
