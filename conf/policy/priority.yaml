# For rivers, islands and any other network of sites. See docs/policies.md.
_target_: policysearch.Priority
theta: null  # starting values by name, such as {clear_height: 0.5}
features: null  # those to use; null: all
