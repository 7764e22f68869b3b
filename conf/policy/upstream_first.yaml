# Restore invaded reaches, the farthest from the outlet first.
_target_: policysearch.policies.FixedRule
rule: upstream_first
