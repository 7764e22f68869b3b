# Bayesian optimization: a Gaussian process with Expected Improvement.
_target_: policysearch.optimizers.gp_ei.GPEI
evaluations: 200  # candidates, each with an equal share of max_steps
initial_points: 60
