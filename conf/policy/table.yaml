# An action for each state, for q_learning.
_target_: policysearch.Table
