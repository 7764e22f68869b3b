defaults:
  - common
  - problem: tamarisk
  - solver: auto
  - _self_
  - override hydra/job_logging: none
