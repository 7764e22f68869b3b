defaults:
  - common
  - problem: tamarisk
  - solver: value_iteration
  - _self_
  - override hydra/job_logging: none
