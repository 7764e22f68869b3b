"""Users' own simulators and policy classes, as the manual walks through them."""

import json
import random
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import policysearch as ps
from policysearch import CONF

MANUAL = (Path(__file__).parents[2] / "docs" / "own-simulators.md").read_text()
DEER, PROBLEM, COMMANDS, _, _, HERD, QUOTA, _, ENVIRONMENT = re.findall(r"```\w+\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture
def folder(cli, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    files = {"deer.py": DEER, "problem/deer.yaml": PROBLEM, "herd.py": HERD, "quota.py": QUOTA}
    for name, text in (files | {"policy/quota.yaml": "_target_: quota.Quota"}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    yield
    for name in ("deer", "herd", "quota"):
        sys.modules.pop(name, None)


def deer(code="step", **settings):
    names = {}
    exec(DEER + HERD, names)
    settings = {"allowed": names["allowed"] if code == "step" else None, "start": {"deer": 30}} | settings
    return ps.from_simulator(names[code], {"deer": [0, 40]}, ["leave", "cull 2", "cull 6"], 0.9, growth=0.4, **settings)


def test_the_manual(cli, folder):
    for command in COMMANDS.splitlines():
        few_episodes = [] if " check " in command else ["episodes=300"]
        assert cli(*shlex.split(command)[1:], *few_episodes)[0] == 0
    common = "--config-dir", ".", "problem=deer", "problem.code=herd.Herd", "problem.allowed=null", "output_dir=own"
    common += ("episodes=300",)
    assert cli("search", *common, "policy=quota", "optimizer=cma_es", "max_steps=200000")[0] == 0
    (run,) = Path("own").glob("*/*/result.json")
    assert cli("evaluate", *common, "policy=saved", f"policy.path={run.parent}", "policy.code=quota.Quota")[0] == 0
    for path in Path().glob("*/*/*/result.json"):
        result = json.loads(path.read_text())
        assert result["value"] > result["rules"]["first_action"]["value"] + 10
    exec(ENVIRONMENT)


def test_the_function_and_the_class_are_one_model():
    one, other = (ps.evaluate(deer(code), episodes=400) for code in ("step", "Herd"))
    assert one.value == pytest.approx(other.value, abs=4 * np.hypot(one.value_se, other.value_se))


@pytest.mark.parametrize("path", sorted(CONF.glob("optimizer/*.yaml")), ids=lambda path: path.stem)
def test_every_optimizer_improves_on_it(path):
    from tests.optimizers.test_contract import OPTIMIZERS

    optimizers = OPTIMIZERS | {"auto": ps.AutoOptimizer(24, 10), "rule_search": ps.RuleSearch(5, 10)}
    result = ps.search(deer("Herd"), None, optimizers[path.stem], max_steps=100_000)
    assert result.value > result.rules["first_action"].value + 10


def test_a_seed_repeats_on_any_threads():
    assert len({ps.evaluate(deer(), episodes=300, threads=n).value for n in (1, 2)}) == 1


def faulty(fault):
    def step(state, action, rng):
        return fault(state) if (state["n"], state["season"], action) == (3, "dry", "burn") else (state, 1.0)

    return ps.from_simulator(step, {"n": [0, 5], "season": ["wet", "dry"]}, ["rest", "burn"], 0.5)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda state: 1 / 0, "ZeroDivisionError: division by zero, at test_simulators.py line"),
        (lambda state: (state, float("nan")), "the reward nan"),
        (lambda state: (state | {"n": float("nan")}, 0), "n = nan"),
        (lambda state: (state | {"n": 6}, 0), "whole number from 0 to 5"),
        (lambda state: (state | {"season": "hot"}, 0), "one of ['wet', 'dry']"),
        (lambda state: state, "must return (state, reward)"),
        (lambda state: (3, 0), "a dict with the keys"),
    ],
)
def test_a_fault_names_the_state_and_action(fault, message):
    (found,) = ps.check_problem(faulty(fault))
    assert "'burn' where n = 3, season = dry" in found
    assert message in found


def test_a_search_stops_at_a_fault():
    with pytest.raises(ps.PolicySearchError, match="'burn' where n = 3"):
        ps.search(faulty(lambda state: 1 / 0), None, ps.QLearning(), max_steps=5000)


def test_the_state_that_breaks_a_batch_is_found():
    class Breaks:
        def step(self, states, actions, draws):
            return states, np.arange(4)[states[0].astype(int) * (actions == 1)]

    problem = ps.from_simulator(Breaks, {"n": [0, 4]}, ["rest", "burn"], 0.5)
    assert "'burn' where n = 4" in ps.check_problem(problem)[0]


def test_what_check_problem_finds():
    assert ps.check_problem(deer()) == ps.check_problem(ps.Tamarisk()) == ps.check_problem(ps.IslandNetwork()) == []
    assert "two results" in ps.check_problem(faulty(lambda state: (state, random.SystemRandom().random())))[0]
    assert "allows no action where deer = " in ps.check_problem(deer(allowed=lambda state, _: state["deer"]))[0]
    endless = ps.from_simulator(lambda state, action, rng: (state, 1), {"x": [0.0, 1.0]}, ["rest"], 1)
    assert "must end" in ps.check_problem(endless)[0]
