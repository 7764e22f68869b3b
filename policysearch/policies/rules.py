from policysearch.policies.tree_policy import TreePolicy  # noqa
