# A small neural network.
_target_: policysearch.MLP
hidden: [32]  # the units in each layer
variables: null  # the state variables to read; null: all
features: null  # at sites, the features to read instead; null: all
