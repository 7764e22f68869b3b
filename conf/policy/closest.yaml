# For island_network: treat the islands closest to the mainland first.
_target_: policysearch.FixedRule
rule: closest
