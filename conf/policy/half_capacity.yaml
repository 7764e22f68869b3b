# For fishery: harvest down to half of the capacity.
_target_: policysearch.FixedRule
rule: half_capacity
