# For rivers. See docs/policies.md.
_target_: policysearch.policies.Lookahead
theta: null  # starting values by name, such as {tamarisk: -0.8}
