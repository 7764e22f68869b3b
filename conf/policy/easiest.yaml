# For island_network: treat first the islands that strong treatment clears soonest.
_target_: policysearch.FixedRule
rule: easiest
