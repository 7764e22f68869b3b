# Harvest down to a level, where actions are amounts.
_target_: policysearch.Escapement
variable: null  # the stock; null: the only state variable
theta: null  # such as {escapement: 0.5}
