# Search the groups and their weights for the least gap.
_target_: policysearch.MinGap
