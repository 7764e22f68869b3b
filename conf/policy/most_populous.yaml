# For island_network: treat the most populous islands first.
_target_: policysearch.FixedRule
rule: most_populous
