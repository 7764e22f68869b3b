# Policy gradients with a learned baseline and n-step returns.
_target_: policysearch.ActorCritic
updates: 4000  # about; more episodes run side by side where max_steps allows
steps: 5  # n
learning_rate: 0.03
critic_rate: 0.01
temperature: 0.2  # of the softmax, falling to final_temperature
final_temperature: 0.03
