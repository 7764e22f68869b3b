defaults:
  - common
  - problem: tamarisk
  - abstraction: min_gap
  - _self_
  - override hydra/job_logging: none

k: 5  # the most abstract states, or leaves
max_steps: null  # for a continuous simulator, the budget of its grids; null: 400 million, or fewer where a step is slow
episodes: null  # and the episodes that score the policy; null: as many as take a few seconds
