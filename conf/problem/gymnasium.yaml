# A Gymnasium environment. See docs/own-simulators.md.
_target_: policysearch.Gymnasium
id: ???  # such as CartPole-v1 or ALE/SpaceInvaders-v5
settings: null  # for gymnasium.make, such as {is_slippery: false}
discount: 1
time_limit: null  # steps; null: the environment's own, if it has one
name: null
