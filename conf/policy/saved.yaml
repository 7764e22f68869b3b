# The policy of an earlier run.
_target_: policysearch.load_policy
path: ???  # a run folder, or its policy.json
code: null  # for a class of your own: MODULE.CLASS
