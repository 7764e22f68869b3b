from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import policysearch as ps
from tests.models import FOREST_P, FOREST_R, FOREST_VALUES, brute_force, random_arrays

STATES, ACTIONS = ["young", "mid", "old"], ["wait", "cut"]


def values(problem):
    return ps.solve(problem).policy_table()["value"].to_numpy()


@given(st.integers(0, 1000), st.permutations(range(3)))
def test_any_order_of_axes_with_rewards_by_outcome(seed, axes):
    transitions, _ = random_arrays(seed)
    rewards = np.random.default_rng(seed).normal(size=transitions.shape)
    problem = ps.from_arrays(transitions.transpose(axes), rewards.transpose(axes), 0.9)
    assert values(problem) == pytest.approx(brute_force(transitions, (transitions * rewards).sum(axis=2).T, 0.9))


@pytest.mark.parametrize(
    ("transitions", "rewards", "settings"),
    [
        ([sparse.csr_array(p) for p in FOREST_P], sparse.csr_array(FOREST_R), {}),
        (FOREST_P.tolist(), FOREST_R.T.tolist(), {}),
        (np.hstack(FOREST_P), FOREST_R, {}),
        (np.vstack(FOREST_P), FOREST_R.T.ravel(), {"layout": "action_from_to"}),
        (dict(zip(ACTIONS, FOREST_P, strict=True)), pd.DataFrame(FOREST_R, columns=ACTIONS).iloc[:, ::-1], {}),
        (dict(zip(ACTIONS, FOREST_P, strict=True)), FOREST_R[:, ::-1], {"actions": ACTIONS[::-1]}),
        (FOREST_P, pd.DataFrame(FOREST_R, STATES).iloc[::-1], {"states": STATES}),
        ([pd.DataFrame(p, STATES, STATES).iloc[:, ::-1] for p in FOREST_P], FOREST_R, {}),
        (FOREST_P[[0, 1, 0]], np.column_stack([FOREST_R, [-np.inf] * 3]), {"layout": "ASS"}),
    ],
)
def test_forms_of_the_forest(transitions, rewards, settings):
    assert values(ps.from_arrays(transitions, rewards, 0.96, **settings)) == pytest.approx(FOREST_VALUES, abs=1e-6)


def test_two_readings_need_a_layout():
    with pytest.raises(ps.PolicySearchError, match="layout=from_action_to or problem.layout=action_from_to"):
        ps.from_arrays(np.vstack(FOREST_P), FOREST_R, 0.96)


def test_rounded_rows_are_renormalised_and_it_is_said():
    problem = ps.from_arrays(np.full((2, 3, 3), 0.333), np.ones(3), 0.99)
    assert "6 rounded rows renormalised" in problem.summary()
    assert values(problem) == pytest.approx(100)


@pytest.mark.parametrize(
    ("actions", "row", "message"),
    [
        ([1], [0.9, 0, 0], "state 'mid', action 'cut' sum to 0.9"),
        ([1], [1.2, -0.2, 0], "state 'mid', action 'cut'.*negative"),
        ([1], [1, np.nan, 0], "state 'mid', action 'cut' is partly NaN"),
        ([1], [np.inf, 0, 0], "state 'mid', action 'cut' sum to inf"),
        ([0, 1], [np.nan] * 3, "No action is allowed in state 'mid'"),
    ],
)
def test_a_faulty_row_is_named(actions, row, message):
    transitions = FOREST_P.copy()
    transitions[actions, 1] = row
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.from_arrays(transitions, FOREST_R, 0.96, states=STATES, actions=ACTIONS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"discount": 5}, "factor.*not a rate.*0.9524"),
        ({"rewards": np.ones(4)}, "rewards are 4"),
        ({"rewards": [0, np.nan, 1]}, "reward of state 1"),
        ({"rewards": pd.DataFrame(FOREST_R, columns=["wait", "fell"]), "actions": ACTIONS}, "include 'cut'"),
        ({"start": "ancient", "states": STATES}, "not a state"),
        ({"rules": {"odd": 7}}, "no allowed action"),
        ({"transitions": [sparse.coo_array((10**9, 10**9))]}, "the limit is"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.from_arrays(**{"transitions": FOREST_P, "rewards": FOREST_R, "discount": 0.96} | settings)


def test_a_function_whose_states_are_found_from_the_start():
    Stand = namedtuple("Stand", "age owner")

    def outcomes(stand, action):
        reward = FOREST_R[stand.age, ACTIONS.index(action)]
        yield 0.1, stand._replace(age=0), reward
        yield 0.9, stand._replace(age=0 if action == "cut" else min(stand.age + 1, 2)), reward

    result = ps.solve(ps.from_function(outcomes, ACTIONS, 0.96, start=Stand(1, "crown")))
    table = result.policy_table().sort_values("age")
    assert table["value"].tolist() == pytest.approx(FOREST_VALUES, abs=1e-6)
    assert result.value == pytest.approx(FOREST_VALUES[1], abs=1e-6)
    assert set(table["owner"]) == {"crown"}


def test_a_function_that_leaves_its_states(monkeypatch):
    with pytest.raises(ps.PolicySearchError, match=r"State 2, action 'grow' has the outcome \(1, 3, 0\)"):
        ps.from_function(lambda n, _: [(1, n + 1, 0)], ["grow"], 0.9, states=range(3))
    monkeypatch.setattr("policysearch.problems.tabular.function.MAX_STATES", 1000)
    with pytest.raises(ps.PolicySearchError, match="over 1,000 states"):
        ps.from_function(lambda n, _: [(1, n + 1, 0)], ["grow"], 0.9, start=0)
