# A decision tree of k leaves over the state variables, with the least gap.
_target_: policysearch.Rules
trials: null  # trees scored for each size; null: 400, or fewer for a large model
