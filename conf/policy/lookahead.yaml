# For rivers. See docs/policies.md.
_target_: policysearch.Lookahead
theta: null  # starting values by name, such as {tamarisk: -0.8}
