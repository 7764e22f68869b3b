# On a simulator, the first action that is allowed.
_target_: policysearch.FixedRule
rule: first_action
