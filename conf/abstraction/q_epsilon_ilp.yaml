# The least ε that k groups can meet, by integer programming.
_target_: policysearch.QEpsilonILP
time_limit: 30  # seconds
