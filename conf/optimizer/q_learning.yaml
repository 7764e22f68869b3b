# Q-learning: in a table where the states can be listed, or with policy=linear or mlp.
_target_: policysearch.QLearning
exploration: epsilon_greedy  # or boltzmann
start: 1.0  # ε, or the temperature as a multiple of the usual temporal difference; it cools to end
end: 0.1
updates: 20000  # about; more episodes run side by side where max_steps allows
step_horizon: null  # a table's n-th visit has the step size h / (h + n - 1); null: h = (1 + 1 / (1 - discount)) / 2
learning_rate: 0.03  # with function approximation
critic_rate: 0.003
