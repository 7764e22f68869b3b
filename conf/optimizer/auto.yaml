# gp_ei; or for levers, many parameters or your own sites, actor_critic or cma_es. See docs/search.md.
_target_: policysearch.AutoOptimizer
evaluations: null  # to set either of these is to choose gp_ei
initial_points: null
