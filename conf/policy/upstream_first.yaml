# Restore invaded reaches, the farthest from the outlet first.
_target_: policysearch.FixedRule
rule: upstream_first
