# Harvest down to a level, where actions are amounts.
_target_: policysearch.Escapement
variable: null  # the stock; null: the only state variable
theta: null  # such as {escapement: 0.5}
lever: null  # the lever to set; null: the only one
as_share: null  # true: that lever is a share of the stock, and not an amount
