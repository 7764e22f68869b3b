# For reserve: the available site that adds the most species.
_target_: policysearch.FixedRule
rule: most_species
