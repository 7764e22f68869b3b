# Each lever as a product of ramps in the observed variables. See docs/levers.md.
_target_: policysearch.ControlRule
variables: null  # the state variables to read; null: all
theta: null  # starting values by name, in your own units
