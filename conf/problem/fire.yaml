# Burning for a threatened species (Possingham and Tuck 1997). See docs/case-studies.md.
_target_: policysearch.Fire
name: fire
discount: 0.96
horizon: 50
start_abundance: 6
start_years_since_fire: 0
max_abundance: 6
habitat_quality: [0, 0.2, 0.4, 0.6, 0.8, 1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.5, 0.5]  # by years since fire
stay_chance: 0.5
yearly_reward: 1  # while the species lasts
terminal_reward: 0  # if it lasts to the horizon
