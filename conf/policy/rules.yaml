# A short list of rules in words, for any problem. See docs/rules.md.
_target_: policysearch.RuleList
k: 5  # the most rules
variables: null  # those that the rules may ask about; null: all
rules: null  # your own, to evaluate or to start from
otherwise: null  # the action where no rule applies; null: searched, starting from the one that does nothing
