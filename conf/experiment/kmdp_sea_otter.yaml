# @package _global_
# For reduce: the figures of "Solving K-MDPs", on the built-in sea otter model.
defaults:
  - override /problem: sea_otter

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      abstraction: min_gap,rules,a_star_d,q_d,kmeans,q_epsilon_greedy,q_epsilon_ilp
      k: 2,3,4,5,8,20,50,205,410,819

report:
  _target_: policysearch.studies.kmdp.kmdp_study
  k: 5
