import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policysearch as ps
from tests.models import FOREST_VALUES, brute_force, forest, policy_values, random_arrays


@given(st.integers(0, 10_000), st.sampled_from([0, 0.5, 0.9, 0.99]), st.sampled_from([1e-6, 0.1]))
def test_values_are_within_the_error_bound_of_brute_force(seed, discount, tolerance):
    transitions, rewards = random_arrays(seed)
    result = ps.solve(ps.from_arrays(transitions, rewards, discount), ps.ValueIteration(tolerance))
    table, bound, truth = (
        result.policy_table(),
        result.summary()["error_bound"],
        brute_force(transitions, rewards, discount),
    )
    assert np.abs(table["value"] - truth).max() <= bound <= tolerance
    assert (truth - policy_values(transitions, rewards, discount, table["action"].astype(int))).max() <= bound + 1e-9


def test_forest():
    assert ps.solve(forest()).policy_table()["value"].tolist() == pytest.approx(FOREST_VALUES, abs=1e-6)


def test_not_converging_is_an_error():
    with pytest.raises(ps.NotConvergedError, match=r"error bound is \d"):
        ps.solve(forest(), ps.ValueIteration(max_iterations=2))


def test_published_sea_otter(published_otter):
    assert "1,716 forbidden" in published_otter.summary()
    assert ps.solve(published_otter).value == pytest.approx(5.919370, abs=2e-6)
