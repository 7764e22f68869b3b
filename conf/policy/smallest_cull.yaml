# For wolves: the smallest cull that keeps the expected population from passing the target.
_target_: policysearch.FixedRule
rule: smallest_cull
