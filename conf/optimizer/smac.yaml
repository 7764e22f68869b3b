# Bayesian optimization with a random forest.
_target_: policysearch.SMAC
evaluations: 200  # candidates, each with an equal share of max_steps
initial_points: 24
