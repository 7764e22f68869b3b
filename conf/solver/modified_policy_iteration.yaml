_target_: policysearch.ModifiedPolicyIteration
tolerance: 1e-6  # on every value, or 1e-10 of the largest where that is more
max_iterations: 10000
sweeps: 100  # the most backups that evaluate each policy
