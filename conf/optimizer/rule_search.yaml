# For policy=rules: changes to the rules are raced against each other. See docs/rules.md.
_target_: policysearch.RuleSearch
generations: 40  # races; a small budget gets fewer
candidates: 40  # the changes in a race
