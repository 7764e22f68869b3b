defaults:
  - common
  - question
  - problem: tamarisk
  - policy: null  # null: a class that suits the problem and the optimizer
  - optimizer: auto
  - _self_
  - override hydra/job_logging: none

max_steps: null  # the budget of simulator steps; null: 50 million, or fewer where a step is slow; 200 runs of a black_box
episodes: null  # on which a sampled score rests; null: as many as take a few seconds
exact: null  # score exactly and compute the optimum; null: where that is cheap
