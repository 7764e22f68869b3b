defaults:
  - common
  - question
  - problem: tamarisk
  - solver: auto
  - _self_
  - override hydra/job_logging: none

max_steps: null  # for a continuous simulator, the budget of its grids; null: 400 million, or fewer where a step is slow
episodes: null  # and the episodes that score the policy; null: as many as take a few seconds
