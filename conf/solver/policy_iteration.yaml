_target_: policysearch.PolicyIteration
tolerance: 1e-6  # on every value, or 1e-10 of the largest where that is more
max_iterations: 10000
