defaults:
  - common
  - question
  - problem: tamarisk
  - policy: null  # null: the problem's rule of thumb
  - _self_
  - override hydra/job_logging: none

method: null  # monte_carlo, td, iteration or linear_system; null: exact where that is cheap
episodes: null  # if given, the value is always sampled
max_steps: null  # the budget of td; null: 50 million, or fewer where a step is slow
exact: null  # score exactly and compute the optimum; null: where that is cheap
