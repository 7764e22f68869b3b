# For reserve: the available site that adds the most species.
_target_: policysearch.policies.FixedRule
rule: most_species
