# Your own model. See docs/own-models.md.
_target_: policysearch.problems.files.model.from_files
name: null  # null: the name of the transitions file
transitions: ???
rewards: ???
discount: ???  # a factor, such as 0.96
states: null  # a table with a row per state and a column per variable
actions: null  # names, such as [wait,cut]
start: null  # a state, or a probability for each; null: uniform
layout: null  # the order of the axes, such as from_to_action; null: worked out
