# A rule for each action, with a threshold on each state variable.
_target_: policysearch.Threshold
variables: null  # the state variables to read; null: all
otherwise: null  # the action when no rule applies; null: the one most often allowed
actions: null  # those that get a rule; null: all
theta: null  # starting values by name
