# Tamarisk invading a river. See docs/tamarisk.md.
_target_: policysearch.Tamarisk
name: tamarisk
reaches: 7  # reach i flows into (i - 1) // 2
network: null  # your own river instead: a table with the columns reach and flows_into
outlet: null  # of a table with several basins: the lowest reach of the one to keep
shape_only: false  # true: read no constants from the table
slots: 1  # places for a plant in each reach
max_treated: 2  # reaches a step
budget: 100  # treatment cost a step
discount: 0.9
horizon: null  # the number of decisions; null: for ever

# A column of the table gives each reach its own slots, or any of the following.
death_rate: 0.2
eradication_success: 0.85
planting_success: 0.65
seeds_per_plant: 200
upstream_rate: 0.1  # below 0.5
downstream_rate: 0.5  # below 1
exogenous_tamarisk: 0  # seeds from outside, per reach and step
exogenous_native: 0
competition: 1  # the weight of a tamarisk seed against a native one

eradicate_cost: 0.5  # per tamarisk slot
plant_cost: 0.9  # per empty slot
restore_cost: 1.4  # per tamarisk slot
invaded_reach_cost: 10
tamarisk_slot_cost: 0.1
