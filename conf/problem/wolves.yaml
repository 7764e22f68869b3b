# Culling wolves (Marescot et al. 2013). See docs/case-studies.md.
_target_: policysearch.Wolves
name: wolves
discount: 0.9
horizon: null
start: 500  # wolves, or uniform
max_population: 1999
growth: 1.25
cull_shares: [0, 0.3, 0.6, 0.9]
target: [200, 1000]  # the expected population is the reward within these limits
