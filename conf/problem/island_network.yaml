# The tiger mosquito in the Torres Strait (Péron et al. 2017). See docs/case-studies.md.
_target_: policysearch.IslandNetwork
name: island_network
sites: null  # your own table of islands; null: four of the Torres Strait
islands: null  # keep only the first so many
discount: 1
horizon: null
step_years: 0.5  # the reward of a step

transmission: low  # or high
contact_rate: null  # null: 5e-8 for low, and 1e-7 for high
mainland_population: null  # null: 100 for low, and 150 for high
source_population: 5000  # of Papua New Guinea
distance_scale: 50  # km at which transmission halves

budget: 3  # for the running treatments, a step
light_cost: 1
strong_cost: 2
light_steps: 6
strong_steps: 6
