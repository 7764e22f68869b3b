# Bayesian optimization: a Gaussian process with Expected Improvement.
_target_: policysearch.GPEI
evaluations: 200  # candidates, each with an equal share of max_steps
initial_points: 60
