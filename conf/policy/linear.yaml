# A linear score for every action.
_target_: policysearch.Linear
variables: null  # the state variables to read; null: all
theta: null  # starting values by name
