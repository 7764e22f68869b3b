# A model that can only be run whole. See docs/programs.md. Any further settings are passed to it.
_target_: policysearch.from_program
parameters: ???  # {name: [low, high], name: [category, ...]}; limits without a decimal point mean whole numbers
code: null  # MODULE.NAME of a function run(parameters, seed), which gives one return
command: null  # or a program, as [./model, "{name}", "{seed}"], whose last line is the return
time_limit: 3600  # seconds for one run
scoring_runs: 30  # on which the recommended parameters are scored, after the search
replicates: null  # the fewest runs on which a candidate is judged; null: 4, or 2 in a search of under 300 runs
name: null  # null: that of the module or script
