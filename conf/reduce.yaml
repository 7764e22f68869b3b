defaults:
  - common
  - problem: tamarisk
  - abstraction: min_gap
  - _self_
  - override hydra/job_logging: none

k: 5  # the most abstract states, or leaves
