# @package _global_
# The same study in a minute or two: it shows that all runs, and not which is best.
defaults:
  - compare_optimizers
  - _self_

max_steps: 8000

hydra:
  sweeper:
    params:
      problem: tamarisk,sea_otter
      seed: 0
