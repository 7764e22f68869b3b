# The best immediate reward, with a bonus for each action.
_target_: policysearch.Greedy
theta: null  # starting values by name
