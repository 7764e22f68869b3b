"""K-MDPs (Ferrer-Mestres, Dietterich, Buffet and Chadès 2020): a model reduced to at most K states.

The states are partitioned into *groups*, which are the states of the *abstract model*. Its optimal policy is *lifted*
to the original model: each state takes its group's action. What that loses in a state, V*(s) - V(s), is the state's
*shortfall*, and the largest shortfall is the *gap*.
"""
