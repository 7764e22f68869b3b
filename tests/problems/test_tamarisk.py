import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policysearch as ps
from experiments.numpy_tamarisk import NumpyTamarisk, dispersal_matrix
from policysearch.core.random import Draws, Stream
from policysearch.ecosystems.tamarisk.dispersal import disperse
from policysearch.ecosystems.tamarisk.treatments import TREATMENTS
from tests.models import random_river

# Settings, states, and the costs of: the optimum, the optimum when fully invaded, upstream_first, do_nothing.
CHECK_VALUES = [
    ({"reaches": 3}, 27, 14.4973, 50.4110, 15.2547, 119.9007),
    ({"reaches": 3, "slots": 2}, 216, 25.6153, 58.9578, 26.7232, 165.1238),
    ({"reaches": 3, "slots": 2, "max_treated": 3, "budget": 2}, 216, 27.1358, 109.1221, 81.7104, 165.1238),
    ({"reaches": 3, "slots": 4, "max_treated": 1}, 3375, 58.9970, 103.1594, 62.1505, 213.7615),
    ({}, 2187, 45.4702, 183.2893, 47.0290, 335.8058),
    ({"upstream_rate": 0}, 2187, 36.9858, 149.7579, 38.8569, 136.5759),
    ({"exogenous_tamarisk": 10, "exogenous_native": 10}, 2187, 106.0309, 222.0285, 107.7436, 341.7167),
    ({"reaches": 5, "slots": 2}, 7776, 51.3255, 123.8998, 53.3591, 286.6288),
    ({"reaches": 9}, 19683, 65.4750, 261.7818, 68.4606, 433.8510),
]


PUBLISHED_RULES = "upstream_first", "do_nothing"


@pytest.mark.parametrize(("settings", "states", "optimum", "invaded", "upstream", "nothing"), CHECK_VALUES)
def test_check_values(settings, states, optimum, invaded, upstream, nothing):
    problem = ps.Tamarisk(**settings)
    result = ps.solve(problem)
    table = result.policy_table()
    fully_invaded = table[(table.filter(like="tamarisk") == problem.slots).all(axis=1)]
    found = result.value, fully_invaded["value"].item(), *(result.rules[rule].value for rule in PUBLISHED_RULES)
    assert len(table) == states
    assert found == pytest.approx((-optimum, -invaded, -upstream, -nothing), abs=1e-4)


def test_large_river_by_sampling():
    result = ps.evaluate(ps.Tamarisk(slots=4), episodes=30_000)
    assert result.optimum is None
    assert result.value == pytest.approx(-153.0, abs=4 * np.hypot(result.value_se, 0.2))


def repeated_step(problem, tamarisk, native, plan, episodes):
    def repeat(column):
        return np.repeat(np.array(column, np.int32)[:, None], episodes, axis=1)

    draws = Draws.for_episodes(0, Stream.SCORING, range(episodes))
    return problem.step(repeat([*tamarisk, *native]), repeat(plan), draws)


@pytest.mark.parametrize("number", range(6))
def test_one_step_agrees_with_the_authors_simulator(data, number):
    case = json.loads((data / "tamarisk" / "one_step.json").read_text())[number]
    river = ps.River(tuple(map(str, range(len(case["state"])))), tuple(case["flows_into"]))
    problem = ps.Tamarisk(network=river, **{k: case[k] for k in ("slots", "exogenous_tamarisk", "exogenous_native")})
    counts = ([reach.count(plant) for reach in case["state"]] for plant in "TN")
    step = repeated_step(problem, *counts, [TREATMENTS.index(name) for name in case["action"]], 200_000)
    np.testing.assert_allclose(step.states.mean(axis=1), case["mean_tamarisk"] + case["mean_native"], atol=0.02)


@given(st.integers(0, 10_000), st.integers(1, 12), st.floats(0, 0.49), st.floats(0, 0.99), st.booleans())
def test_two_passes_equal_the_dispersal_matrix(seed, reaches, up, down, uneven):
    river = random_river(seed, reaches)
    up, down = np.array([[up], [down]]) * np.random.default_rng(seed).uniform(not uneven, 1, (2, reaches))
    expected = dispersal_matrix(river.flows_into, up, down)
    staying = expected.diagonal().copy()
    found = np.diag(staying) + disperse(np.eye(reaches), river.order, river.below, staying, up, down).T
    np.testing.assert_allclose(found, expected, atol=1e-14)


def uneven_river(seed, reaches, most_slots=3):
    """Every constant that can differ does."""
    rng = np.random.default_rng(seed)
    tops = dict.fromkeys(("death_rate", "eradication_success", "planting_success", "downstream_rate"), 0.95)
    tops |= {
        "upstream_rate": 0.45,
        "seeds_per_plant": 8,
        "exogenous_tamarisk": 1,
        "exogenous_native": 1,
        "competition": 3,
    }
    tops |= dict.fromkeys(("eradicate_cost", "plant_cost", "restore_cost", "tamarisk_slot_cost"), 2)
    constants = {name: rng.uniform(0.01, top, reaches) for name, top in (tops | {"invaded_reach_cost": 20}).items()}
    return replace(
        random_river(seed, reaches), constants=constants | {"slots": rng.integers(1, most_slots + 1, reaches)}
    )


@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(1, 2))
def test_kernel_backup_and_numpy_agree_on_any_river(seed, reaches, slots):
    rng = np.random.default_rng(seed)
    rates = dict(zip(("death_rate", "eradication_success", "planting_success"), rng.random(3), strict=True))
    seeds = {
        "seeds_per_plant": 8 * rng.random(),
        "exogenous_tamarisk": rng.random(),
        "competition": 3 * rng.random() + 0.1,
    }
    problem = ps.Tamarisk(network=random_river(seed, reaches), slots=slots, budget=2.5, **rates, **seeds)
    assert_backup_simulation_and_numpy_agree(problem, rng)


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_they_agree_where_reaches_differ(seed, reaches):
    problem = ps.Tamarisk(network=uneven_river(seed, reaches), budget=2.5)
    assert_backup_simulation_and_numpy_agree(problem, np.random.default_rng(seed))
    states = problem.list_states()
    assert np.array_equal(problem.index(states), np.arange(states.shape[1]))
    starts = problem.start(Draws.for_episodes(seed, Stream.SCORING, range(20_000)))
    assert starts.mean(axis=1) == pytest.approx(states @ problem.start_distribution(), abs=0.03)
    plans = np.random.default_rng(seed).integers(4, size=(reaches, states.shape[1]), dtype=np.int32)
    listed = problem.mdp.find(problem.index(states), problem.actions.encode(plans)) >= 0
    assert np.array_equal(problem.permits(states, plans), listed)
    assert np.array_equal(problem.menu(states).permits(plans), listed)
    assert problem.reward_range[0] <= problem.mdp.rewards.min() + 1e-9


def test_equal_columns_change_nothing_and_a_policy_carries_over_to_unequal_ones(tmp_path):
    even = ps.Tamarisk(reaches=4, slots=2)
    columns = ps.Tamarisk(network=replace(even.river, constants={"slots": [2] * 4, "plant_cost": [0.9] * 4}))
    assert columns.fingerprint == even.fingerprint
    uneven = ps.Tamarisk(network=uneven_river(0, 4))
    for make in (ps.Priority, ps.MLP, ps.Lookahead):
        ps.save_policy(make(even), tmp_path / "policy.json")
        assert ps.evaluate(uneven, ps.load_policy(uneven, tmp_path / "policy.json"), episodes=10).value < 0


def assert_backup_simulation_and_numpy_agree(problem, rng, episodes=20_000):
    reaches = problem.reaches
    mdp, values = problem.mdp, rng.random(problem.mdp.n_states)
    pair = rng.integers(len(mdp.actions))
    state, plan = problem.list_states()[:, mdp.states[pair]], problem.actions.decode(mdp.actions[[pair]])[:, 0]

    ours = repeated_step(problem, state[:reaches], state[reaches:], plan, episodes)
    *theirs, rewards = NumpyTamarisk(problem).step(*(np.tile(x, (episodes, 1)) for x in (*np.split(state, 2), plan)))
    for states in (ours.states, np.hstack(theirs).T.astype(np.int32)):
        assert values[problem.index(states)].mean() == pytest.approx(mdp.expect(values)[pair], abs=0.01)
    assert ours.rewards[0] == pytest.approx(rewards[0]) == mdp.rewards[pair]


def test_a_plan_that_costs_exactly_the_budget_is_allowed():
    problem = ps.Tamarisk(reaches=3, max_treated=3, restore_cost=0.1, budget=0.3)  # 3 x 0.1 > 0.3 in binary
    assert ps.solve(problem).rules["upstream_first"].solution.pairs[-1] == len(problem.mdp.actions) - 1


def test_named_river_gives_the_default_optimum(data):
    result = ps.solve(ps.Tamarisk(network=data / "tamarisk" / "river.csv"))
    assert result.value == pytest.approx(-45.4702, abs=1e-4)
    assert result.policy_table()["action"].str.contains("restore Cañon Creek").any()
