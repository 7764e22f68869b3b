# Uniform random search, as a baseline.
_target_: policysearch.RandomSearch
evaluations: 300  # candidates, each with an equal share of max_steps
