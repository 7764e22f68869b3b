# Your own simulator. See docs/own-simulators.md. Any further settings are passed to your code.
_target_: policysearch.from_simulator
code: ???  # MODULE.NAME of a function for one step, or of a class that steps a batch; or FILE.R:NAME
variables: ???  # {name: [low, high], name: [category, ...]}; limits without a decimal point mean whole numbers
observed: null  # the variables that a policy may read; null: all
actions: ???  # a list to choose from, or levers, which are written like variables
measures: null  # the names of more numbers that the step returns in its state, such as [catch]
discount: ???
horizon: null  # the number of decisions; null: for ever
start: null  # {name: value}; variables that are left out are uniform
allowed: null  # MODULE.NAME of a function allowed(state, action)
idle_action: null  # the action that does nothing, to compare with; for levers, {name: setting}
action_amounts: null  # how much each action takes from the stock, for policy=escapement
reward_range: null  # [least, most] that a step can pay; intervals then allow for events that were never seen
compile: false  # true: numba compiles the Python function for one step
name: null  # null: that of the module
