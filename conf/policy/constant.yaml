# Each lever held at one setting; or the parameters of a black_box.
_target_: policysearch.Constant
theta: null  # such as {rate: 0.07}; null: the middle of each range
