# Actor-critic on asynchronous threads. It repeats exactly only with threads=1.
defaults:
  - actor_critic
  - _self_

_target_: policysearch.A3C
