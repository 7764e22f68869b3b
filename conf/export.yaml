defaults:
  - common
  - problem: tamarisk
  - _self_
  - override hydra/job_logging: none

to: ???  # a file that ends in .mat, .npz or .csv
overwrite: false
