# Constant escapement (Reed 1979). See docs/case-studies.md.
_target_: policysearch.Fishery
name: fishery
discount: 0.95
horizon: null
start: 0.75  # a stock on the grid, or uniform
growth: 0.75
capacity: 1
noise: 0.1  # σ of the lognormal factor
max_stock: 2
grid_points: 201  # of stocks and of quotas
