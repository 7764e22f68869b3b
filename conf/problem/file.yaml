# Your own model. See docs/own-models.md.
_target_: policysearch.from_files
name: null  # null: the name of the transitions file
transitions: ???  # FILE, FILE:VARIABLE, or one for each action in [brackets]
rewards: null  # null: they are in the transitions file
discount: ???  # a factor, such as 0.96; with 1 and no horizon, the total reward until absorption
horizon: stored  # the number of decisions; null: for ever; stored: the file's, or else for ever
terminal_rewards: null  # what each state is worth after the last decision: a list or a file
states: null  # a table with a row per state and a column per variable
actions: null  # names, such as [wait,cut]
start: null  # a state, or a probability for each; null: the file's, or else uniform
layout: null  # the order of the axes, such as from_to_action or from_to_action_year; null: worked out
reward_layout: null  # likewise for the rewards, such as from_action_year
idle_action: null  # the action that does nothing, to compare with
action_amounts: null  # how much each action takes from the stock, for policy=escapement
ignore: null  # columns, sheets and variables that are no part of the model, in [brackets]
