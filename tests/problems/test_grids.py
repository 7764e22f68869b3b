"""Small continuous simulators, solved on grids."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator
from scipy.linalg import solve_discrete_are

import policysearch as ps
from policysearch.numerics.interpolation import corners, grid_nodes
from tests.problems import harvest
from tests.problems.harvest import OPTIMUM, code_blocks, loss_percent, reed, write_files


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_interpolation_agrees_with_scipy(seed, dimensions):
    rng = np.random.default_rng(seed)
    axes = [np.sort(rng.random(rng.integers(2, 6))) for _ in range(dimensions)]
    table = rng.random([len(axis) for axis in axes])
    points = np.array([rng.uniform(axis[0], axis[-1], 20) for axis in axes])
    for method in ("linear", "nearest"):
        nodes, weights = corners(axes, [method == "linear"] * dimensions, points)
        expected = RegularGridInterpolator(axes, table, method)(points.T)
        np.testing.assert_allclose((table.ravel()[nodes] * weights).sum(axis=0), expected, atol=1e-9)
    assert np.array_equal(corners(axes, [False] * dimensions, grid_nodes(axes))[0][0], np.arange(table.size))


@pytest.mark.parametrize("width", [1500.0, 15_000.0])
def test_reeds_optimum(width):
    result = ps.solve(reed(width=width), episodes=400)
    assert result.details["settled"]
    assert result.value == result.optimum == pytest.approx(OPTIMUM, abs=3.5 * result.value_se)
    assert loss_percent(result.policy) < 0.1
    table = result.policy_table().query("500 < biomass < 750")
    np.testing.assert_allclose(table["biomass"] - table["quota"], 413, atol=40)


def test_the_manual_and_its_run_folders(cli, own_folder):
    write_files({"reed.py": harvest.REED, "problem/reed.yaml": harvest.REED_YAML, "survey.csv": "biomass\n700\n"})
    small = "max_steps=1000000", "problem.discount=0.8"
    for command in code_blocks("continuous.md")[0].splitlines():
        status, printed, errors = cli(*shlex.split(command)[1:], *small, "episodes=200")
        assert (status, "warning" in errors) == (0, False)
        assert "optimum (estimated)" in printed
        assert "exact" not in printed
    assert "biomass <= " in printed
    assert cli("estimate", "--config-dir", ".", "problem=reed", *small)[0] == 0
    for path in Path("outputs").glob("*/*/result.json"):
        result = json.loads(path.read_text())
        assert (result["basis"], result["optimum_sampled"]) == ("sampled", True)
        low, high = ps.load_policy(reed(), path.parent).act(np.array([[0.0, 750.0]]))[0]
        assert low < 50 < 400 < high
    assert ps.advise(path.parent, "survey.csv").plan["quota"].item() > 300
    assert "estimated" in ps.compare("outputs").table.query("method == 'optimum'")["basis"].item()

    (model,) = Path("outputs").glob("*/*/model.npz")
    read_back = ps.solve(ps.from_files(model, discount=0.8))
    assert read_back.score.basis == "estimated"
    assert read_back.value == pytest.approx(pd.read_csv(model.with_name("refinement.csv"))["grid_value"].iloc[-1])


A = np.array([[0.9, 0.3, 0.0], [0.0, 0.8, 0.3], [0.0, 0.0, 0.7]])


class Regulator:
    """Linear dynamics and quadratic costs, whose optimum is the Riccati equation's."""

    def __init__(self, n):
        self.a = A[-n:, -n:]

    def step(self, states, actions, draws):
        after = self.a @ states + 0.2 * draws.generator().standard_normal(states.shape)
        after[-1] += actions[0]
        return after, -(states**2).sum(axis=0) - 0.5 * actions[0] ** 2


@pytest.mark.parametrize(("n", "steps", "tolerance"), [(1, 2e6, 0.01), (2, 1.2e7, 0.02), (3, 4e6, 0.06)])
def test_a_regulator_reaches_the_riccati_optimum(n, steps, tolerance):
    variables = {f"x{i}": [-10.0, 10.0] for i in range(n)}
    problem = ps.from_simulator(
        Regulator, variables, {"push": [-4.0, 4.0]}, 0.8, start=dict.fromkeys(variables, 1), n=n
    )
    root = np.sqrt(0.8)
    cost = solve_discrete_are(root * A[-n:, -n:], root * np.eye(n)[:, -1:], np.eye(n), 0.5)
    optimum = -cost.sum() - 0.04 * np.trace(cost) * 0.8 / 0.2
    result = ps.solve(problem, max_steps=steps, episodes=20_000)
    assert optimum * (1 + tolerance) - 3 * result.value_se < result.value < optimum + 3 * result.value_se


def sell(state, action, rng):
    """An offer is uniform, and to accept it ends the episode. Nothing can be sold out of season."""
    season = "open" if state["season"] == "closed" else "closed"
    return {"offer": rng.random(), "season": season}, state["offer"] * (action == "accept"), action == "accept"


def selling(discount, **settings):
    variables = {"offer": [0.0, 1.0], "season": ["open", "closed"]}
    settings["allowed"] = lambda state, action: action == "wait" or state["season"] == "open"
    return ps.from_simulator(sell, variables, ["wait", "accept"], discount, start={"season": "open"}, **settings)


def test_endings_categories_and_forbidden_actions():
    limit = (1 - np.sqrt(1 - 0.81**2)) / 0.81  # of c = 0.81 (1 + c²) / 2, the least offer to accept
    result = ps.solve(selling(0.9), max_steps=1e6, episodes=20_000)
    assert result.value == pytest.approx((1 + limit**2) / 2, abs=4 * result.value_se)
    assert set(result.policy_table().query("season == 'closed'")["action"]) == {"wait"}

    reduced = ps.reduce(selling(0.9), 3, ps.Rules(), max_steps=1e6, episodes=5000)
    assert reduced.regret_percent < 0.5
    assert ps.reduce(selling(0.9), 4, max_steps=1e6, episodes=5000).regret_percent < 0.5


def test_a_finite_horizon_has_a_table_for_each_year(tmp_path):
    result = ps.solve(selling(1, horizon=5), max_steps=1e6, episodes=20_000)
    assert result.value == pytest.approx((1 + 0.625**2) / 2, abs=4 * result.value_se)  # of three offers
    accepted = result.yearly_table().query("action == 'accept'").groupby("year")["offer"].min()
    np.testing.assert_allclose(accepted[[1, 3, 5]], [0.625, 0.5, 0], atol=0.08)
    assert (ps.save_run(result, tmp_path) / "policy_by_year.csv").exists()


def test_a_rare_loss_keeps_its_weight():
    def step(state, action, rng):
        return {"x": rng.random()}, action["boldness"] * (state["x"] - 300 * (rng.random() < 0.002))

    problem = ps.from_simulator(step, {"x": [0.0, 1.0]}, {"boldness": [0, 1]}, 0.5)
    bold = ps.solve(problem, max_steps=1e6, episodes=2).policy_table().query("boldness == 1")
    assert bold["x"].min() == pytest.approx(0.6, abs=0.25)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ps.solve(ps.from_simulator(sell, dict.fromkeys("abcd", (0.0, 1.0)), [0], 0.5)), "at most 3"),
        (lambda: ps.solve(reed(), max_steps=1000), "too few for a grid"),
        (lambda: ps.solve(ps.Fire(), max_steps=1000), "solved exactly"),
        (lambda: ps.solve(ps.Walleye()), "use search"),
    ],
)
def test_what_no_grid_can_do(attempt, message):
    with pytest.raises(ps.PolicySearchError, match=message):
        attempt()
