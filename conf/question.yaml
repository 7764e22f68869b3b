# What solve, search and evaluate may ask of a problem, beside its own objective. See docs/risk.md.
objective: null  # average: the reward per step in the long run; null: as problem.discount and problem.horizon say

risk:
  variable: null  # a state variable or a measure, such as stock or spend
  below: null  # the event is a year in which it is below this,
  above: null  # or above this,
  equals: null  # or is this category
  measure: share  # share: of the years that are in the event; ever: the chance that any is
  limit: null  # from 0 to 1; null: only report the risk
