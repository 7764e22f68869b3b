# For rivers and islands. See docs/policies.md.
_target_: policysearch.Priority
theta: null  # starting values by name, such as {clear_height: 0.5}
