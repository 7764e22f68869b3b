# Your own network of sites. See docs/own-sites.md. Any further settings are passed to your code.
_target_: policysearch.from_sites
code: ???  # MODULE.NAME of a function step(state, treated, sites, rng)
sites: ???  # a table with the column site, and any attributes
links: ???  # a table with the columns from, to and optionally weight; null: no links
directed: false  # true: a link runs one way only
variables: ???  # of each site: {name: [low, high], name: [category, ...]}
treatments: ???  # {name: cost}; a cost is a number, or a column of the sites
budget: ???  # for the costs of one step
max_treated: null  # sites a step; null: as many as the budget allows
start: null  # {name: a value, or a column of the sites}; variables that are left out are uniform
discount: ???
horizon: null  # the number of decisions; null: for ever
allowed: null  # MODULE.NAME of a function allowed(state, sites)
features: null  # MODULE.NAME of a function features(state, sites)
measures: null  # the names of more arrays (episodes,) that the step returns in its state, such as [burnt]
reward_range: null  # [least, most] that a step can pay; intervals then allow for events that were never seen
name: null  # null: that of the module
