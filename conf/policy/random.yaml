# On a Gymnasium environment, any allowed action at random.
_target_: policysearch.FixedRule
rule: random
