# @package _global_
# For estimate: the Tamarisk study of "Reinforcement Learning for Ecosystem Management", on the three presets.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      problem: tamarisk,tamarisk_no_upstream,tamarisk_exogenous

report:
  _target_: policysearch.studies.tamarisk.tamarisk_study
