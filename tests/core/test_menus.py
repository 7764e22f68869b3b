import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from policysearch.core.treatments import AllowedTreatments


@given(st.integers(0, 10**6), st.integers(1, 30), st.sampled_from([3, 1000]))
def test_a_plan_takes_the_best_options_that_fit(seed, most, levels):
    rng, shape = np.random.default_rng(seed), (3, 40, 1100)
    scores = rng.integers(-levels, levels, shape).astype(np.float32) / 7
    costs, budget = rng.choice([0, 0.5, 1, 4, np.inf], shape), rng.integers(0, 40, 1100).astype(float)
    plans = AllowedTreatments(costs, budget, most).best(scores.reshape(-1, 1100))
    for e in range(0, 1100, 47):
        plan, left = np.zeros(40, int), budget[e]
        for _, site, t in sorted((-scores[t, s, e], s, t) for t, s in np.argwhere(scores[..., e] > 0)):
            if not plan[site] and costs[t, site, e] <= left and np.count_nonzero(plan) < most:
                plan[site], left = t + 1, left - costs[t, site, e]
        assert plans[:, e].tolist() == plan.tolist()
