# @package _global_
# For search: every optimizer on three problems, with one budget and five seeds.
max_steps: 10000000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      problem: tamarisk,tamarisk_large,sea_otter
      optimizer: gp_ei,cma_es,smac,random_search,reinforce,actor_critic,a3c,q_learning
      seed: range(5)

report:
  _target_: policysearch.commands.compare.comparison
