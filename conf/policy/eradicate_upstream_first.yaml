# Eradicate in invaded reaches, the farthest from the outlet first.
_target_: policysearch.FixedRule
rule: eradicate_upstream_first
