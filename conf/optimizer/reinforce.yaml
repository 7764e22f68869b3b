# Policy gradients from whole episodes.
_target_: policysearch.Reinforce
updates: 300  # gradient steps, each with an equal share of max_steps
learning_rate: 0.05
temperature: 0.2  # of the softmax, falling to final_temperature
final_temperature: 0.03
steps: null  # H: an action is credited with the rewards of so many steps; null: of all that follow
