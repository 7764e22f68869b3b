defaults:
  - common
  - problem: tamarisk
  - _self_
  - override hydra/job_logging: none
