_target_: policysearch.LinearProgram
tolerance: 1e-6  # on every value, or 1e-10 of the largest where that is more
time_limit: 600  # seconds
