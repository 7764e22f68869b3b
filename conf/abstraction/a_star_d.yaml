# States that share the optimal action and the bin of V*.
_target_: policysearch.AStarD
