# Bayesian optimization: a Gaussian process with Expected Improvement.
_target_: policysearch.GPEI
evaluations: 200  # candidates, each with an equal share of max_steps
initial_points: 60  # at most
batch: null  # candidates that run at once; null: 2, or 4 where there are over 100 in all
