# For a finite horizon: a policy for each year.
_target_: policysearch.BackwardInduction
