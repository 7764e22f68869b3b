# Each state joins the first group whose Q* are all within ε of its own.
_target_: policysearch.QEpsilonGreedy
