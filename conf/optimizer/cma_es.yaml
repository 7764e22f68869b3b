# The covariance matrix adaptation evolution strategy.
_target_: policysearch.CMAES
evaluations: 1280  # candidates, each with an equal share of max_steps
population: 16
sigma: 0.2  # the first step size, as a share of each parameter's range
restarts: 20  # the most times that it starts again, after reaching a plateau
