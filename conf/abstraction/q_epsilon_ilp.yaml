# The least ε that k groups can meet, by integer programming.
_target_: policysearch.abstraction.cliques.QEpsilonILP
time_limit: 30  # seconds
