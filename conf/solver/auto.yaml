# Backups while they converge briskly, a linear system where they do not, and backward induction for a horizon.
_target_: policysearch.AutoSolver
tolerance: 1e-6  # on every value, or 1e-10 of the largest where that is more
max_iterations: 10000
