# States that share the bin of Q* for every action.
_target_: policysearch.QD
