# For island_network: treat the most populous islands first.
_target_: policysearch.policies.FixedRule
rule: most_populous
