# Sea otters and northern abalone (Chadès, Curtis and Martin 2012). See docs/case-studies.md.
_target_: policysearch.SeaOtter
name: sea_otter
discount: 0.96
horizon: null
start: 4  # a state's index (39 x otter bin + abalone bin), or uniform

predation: hyperbolic  # or sigmoid
hyperbolic: [27.06506, 0.96621]  # an otter eats a z / (b + z) abalone a day at density z
sigmoid: [25.12752, 1.45751]  # or a z² / (b + z²)

habitat_areas: [64.78, 109.47, 90.10, 31.35]  # km²
habitat_capacities: [0.835, 1.67, 2.505, 3.34]  # abalone per m²
habitat_growth: [1.05, 1.233333, 1.416667, 1.6]
low_poaching: [0.09, 0.11]  # the share taken under anti-poaching; either, with equal chances
high_poaching: [0.17, 0.23]  # and under a cull

otter_capacity: 4073
otter_growth: 0.191
introduced: 100
cull_above: 0.6  # of the capacity
spill_chance: 0.1
spill_deaths: [0.23, 0.42]  # the range of the share killed
spill_survivors: 10  # if fewer survive, none does

density_bin: 0.05
abalone_score: 200  # per unit of density
otter_scores: [0, 0, 0, 1, 1, 2, 3, 6, 13, 26, 42, 62, 86, 113, 139, 167, 196, 227, 260, 299, 348]  # one per bin
draws: 4000  # for each state and action
model_seed: 0  # so that the model is the same whatever the run's seed
