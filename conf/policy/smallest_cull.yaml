# For wolves: the smallest cull that keeps the expected population from passing the target.
_target_: policysearch.policies.FixedRule
rule: smallest_cull
