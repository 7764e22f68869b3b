# Dynamic reserve design (Costello and Polasky 2004; Sabbadin et al. 2007). See docs/case-studies.md.
_target_: policysearch.Reserve
name: reserve
discount: 0.96
horizon: null
start: 0  # a state's index (0: all sites available), or uniform
development_chance: 0.2
least_gain: 1e-4  # what a species counts for where the site does not add it
presence:  # a row per site, and a digit per species
  - '01110100001000011100'
  - '10011001111100110001'
  - '01000010001101111011'
  - '00110111111011110011'
  - '00001101111011110111'
  - '00000011111000001111'
  - '00000000000111111111'
