"""Gymnasium environments as their authors wrote them."""

import json
import sys
import types
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import policysearch as ps


def only_result():
    (path,) = Path("outputs").glob("*/*/result.json")
    return json.loads(path.read_text()) | {"folder": path.parent}


def test_frozen_lake_is_solved_from_its_table(cli):
    lake = "problem=gymnasium", "problem.id=FrozenLake-v1", "problem.discount=0.9"
    status, printed, errors = cli("solve", *lake)
    assert (status, errors) == (0, "")
    result = only_result()
    assert result["value"] == pytest.approx(0.068891, abs=1e-6)
    assert "no time limit" in printed
    Path("survey.csv").write_text("state\n14\n")
    assert ps.advise(result["folder"], "survey.csv").plan["action"].item() == "action 1"
    assert "0.06889" in cli("evaluate", *lake, "policy=saved", f"policy.path={result['folder']}")[1]


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (lambda: ps.Gymnasium("FrozenLake-v1"), 14 / 17),
        (lambda: ps.Gymnasium("FrozenLake-v1", {"is_slippery": False}, time_limit=5), 0),
        (lambda: ps.Gymnasium("FrozenLake-v1", {"is_slippery": False}, time_limit=6), 1),
        (lambda: ps.Gymnasium("CliffWalking-v1", discount=0.9), -(1 - 0.9**13) / 0.1),
        (lambda: ps.Gymnasium("Taxi-v4"), 7.93),
    ],
)
def test_other_tables_give_their_known_optima(problem, expected):
    assert ps.solve(problem()).value == pytest.approx(expected, abs=1e-5)


@pytest.fixture
def register(monkeypatch):
    def as_problem(make, **settings):
        monkeypatch.setitem(gymnasium.registry, "Own-v0", gymnasium.envs.registration.EnvSpec("Own-v0", make))
        return ps.Gymnasium("Own-v0", **settings)

    return as_problem


def test_a_table_that_a_wrapper_belies_is_refused(register):
    from gymnasium.envs.toy_text import FrozenLakeEnv

    problem = register(lambda: gymnasium.wrappers.TransformReward(FrozenLakeEnv(), lambda reward: reward - 1))
    with pytest.raises(ps.PolicySearchError, match="does not list"):
        ps.solve(problem)


@pytest.mark.parametrize("name", ["continuous-actions", "gym-many-actions"])
def test_the_defaults_find_the_ponds_optimum(cli, given_files, name):
    given_files(name)
    status, _, errors = cli("search", "problem=gymnasium", "problem.id=pond:Pond-v0", "max_steps=40000")
    assert (status, "warning" in errors) == (0, False)
    result = only_result()
    assert result["value"] == pytest.approx(5.0625, rel=0.01)
    Path("survey.csv").write_text("x0\n1\n5.0625\n")
    assert ps.advise(result["folder"], "survey.csv").plan["action"].nunique() == 2


class Target(gymnasium.Env):
    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, space, best):
        self.action_space = space
        self.best = np.array(best)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return np.zeros(1, np.float32), -np.abs(action - self.best).sum(), True, False, {}


@pytest.mark.parametrize(
    ("space", "best"),
    [
        (spaces.MultiDiscrete([3, 20], start=[-1, 5]), [1, 9]),
        (spaces.MultiBinary(2), [1, 0]),
        (spaces.Box(np.float32([[0.1], [-2]]), np.float32([[0.7], [2]])), [[0.7], [-0.5]]),
        (spaces.Box(0, 9, (1,), int), [4]),
    ],
)
def test_every_kind_of_action_reaches_the_environment_as_it_defines_it(register, space, best):
    problem = register(lambda: Target(space, best), time_limit=1)
    assert ps.search(problem, max_steps=3000, episodes=2).value == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(
    ("space", "message"),
    [(spaces.Box(0, np.inf, (1,)), "have no limits"), (spaces.Dict(a=spaces.Discrete(2)), "Box or MultiDiscrete")],
)
def test_actions_that_cannot_be_searched(register, space, message):
    with pytest.raises(ps.PolicySearchError, match=message):
        register(lambda: Target(space, 0))


class Careless(gymnasium.Env):
    """As published models are: its reset seeds nothing, and it makes generators of its own."""

    observation_space = spaces.Dict(crabs=spaces.Box(0, 2000, (2,)), month=spaces.Discrete(3, start=4))
    action_space = spaces.Box(0, 3000, (1,))

    def __init__(self):
        self.migration = np.random.default_rng()

    def reset(self, *, seed=None, options=None):
        self.weather = np.random.Generator(np.random.PCG64()).random()
        return {"crabs": np.ones(2, np.float32), "month": 6}, {}

    def step(self, action):
        return self.reset()[0], self.weather + self.migration.random(), True, True, {}


def test_a_careless_environment_repeats_and_keeps_its_names(register):
    problem = register(Careless)
    one, two = (ps.evaluate(problem, episodes=50) for _ in range(2))
    assert one.identity.repeatable
    assert one.value == two.value == pytest.approx(1, abs=0.2)
    assert len(set(one.score.sample.returns)) == 50
    assert [variable.name for variable in problem.variables] == ["crabs_x0", "crabs_x1", "month"]
    assert problem.observe(problem.start(ps.Draws.for_episodes(0, 0, range(1))))[:, 0].tolist() == [1, 1, 2]


@pytest.mark.parametrize("is_installed", [False, True])
def test_a_module_for_the_old_gym_is_told_so(cli, monkeypatch, is_installed):
    Path("lake.py").write_text("import gym\ngym.register('Lake-v0')\n")
    old = types.SimpleNamespace(registry={}, register=lambda name: old.registry.setdefault(name))
    monkeypatch.setitem(sys.modules, "gym", old if is_installed else None)
    monkeypatch.setitem(sys.modules, "gym.envs.registration", old if is_installed else None)
    status, _, errors = cli("search", "problem=gymnasium", "problem.id=lake:Lake-v0")
    assert status == 1
    assert "written for the old gym package" in errors
