_target_: policysearch.ValueIteration
tolerance: 1e-6  # on every value, or 1e-10 of the largest where that is more
max_iterations: 100000
