"""Two things that can give different results are never one, and one thing is never two."""

import os
import secrets
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import policysearch as ps
from tests.models import random_arrays
from tests.runs import SMALL, active_runs, results, write

HERD = "problem=simulator", "problem.code=herd.step", "problem.variables={n:[0,99999]}", "problem.actions=[a,b]"
EVALUATE = "evaluate", *HERD, "problem.start={n:4321}", "problem.discount=0", "episodes=2"


def in_sqlite(rate):
    with closing(sqlite3.connect("rates.db")) as database, database:
        database.executescript(f"DROP TABLE IF EXISTS t; CREATE TABLE t (x); INSERT INTO t VALUES ({rate})")


def in_hdf5(rate):
    with h5py.File("rates.h5", "w") as file:
        file["x"] = rate


READERS = {  # the code before the step, the reward, and how to store the rate
    "late file": (
        "",
        "float(open(f'rates_{state[\"n\"]}.csv').read()) if state['n'] == 4321 else 0",
        lambda x: write("rates_4321.csv", str(x)),
    ),
    "folder": (
        "import os",
        "float(open(os.path.join('tables', os.listdir('tables')[0])).read())",
        lambda x: write("tables/any.dat", str(x)),
    ),
    "sqlite": (
        "import sqlite3\nX = sqlite3.connect('rates.db').execute('SELECT x FROM t').fetchone()[0]",
        "X",
        in_sqlite,
    ),
    "hdf5": ("import h5py\nwith h5py.File('rates.h5') as f:\n    X = f['x'][()]", "X", in_hdf5),
    "script": (
        "import subprocess",
        "float(subprocess.check_output(['sh', 'model.sh'])) if state['n'] == 4321 else 0",
        lambda x: [write("model.sh", "cat rate.dat"), write("rate.dat", str(x))],
    ),
}


@pytest.mark.parametrize("kind", READERS)
def test_edited_data_make_a_new_run_that_can_be_repeated(cli, kind):
    head, reward, store = READERS[kind]
    write("herd.py", f"{head}\ndef step(state, action, rng):\n    return state, {reward}\n")
    for rate in (1, 2):
        store(rate)
        assert "finished before" not in cli(*EVALUATE)[1]
    write("notes.txt", "nothing to do with the model")
    assert "finished before" in cli(*EVALUATE)[1]
    assert sorted(result["value"] for result in results().values()) == [1, 2]
    assert ps.compare().runs["problem"].nunique() == 2
    assert all(ps.rerun(folder).matches for folder in results())


def test_a_changed_script_is_run_only_on_trust(cli):
    head, reward, store = READERS["script"]
    write("herd.py", f"{head}\ndef step(state, action, rng):\n    return state, {reward}\n")
    store(1)
    cli(*EVALUATE)
    write("model.sh", "echo 5")
    assert "--trust" in cli("rerun", *results())[2]
    assert ps.rerun(*results(), trust=True).matches


def test_what_a_simulator_writes_is_no_input(cli):
    write("herd.py", "def step(state, action, rng):\n    print(1, file=open('calls.log', 'a'))\n    return state, 1\n")
    cli(*EVALUATE)
    assert "finished before" in cli(*EVALUATE)[1]


def in_closure(table):
    return ps.from_simulator(lambda state, action, rng: (state, table[state["n"]]), {"n": [0, 9999]}, ["a"], 0.5)


def in_setting(table):
    return ps.from_simulator(
        lambda state, action, rng, table: (state, table[state["n"]]), {"n": [0, 9999]}, ["a"], 0.5, table=table
    )


def in_global(table):
    names = {"Table": type("Table", (), {"values": table})}
    exec("def pay(n): return Table.values[n]\ndef step(state, action, rng): return state, pay(state['n'])", names)
    return ps.from_simulator(names["step"], {"n": [0, 9999]}, ["a"], 0.5)


@pytest.mark.parametrize("make", [in_closure, in_setting, in_global])
@settings(max_examples=4)
@given(place=st.integers(0, 9999))
def test_simulators_that_differ_anywhere_in_an_array_are_apart(make, place):
    one, other = make(np.ones(10_000)), make(1 + 1e-6 * (np.arange(10_000) == place))
    assert make(np.ones(10_000)).fingerprint == one.fingerprint != other.fingerprint
    with pytest.raises(ps.PolicySearchError, match="another problem"):
        ps.evaluate(one, ps.FixedRule(other))


class Started(Exception):
    pass


def identity_of(command, *arguments, **settings):
    def stop(identity):
        raise Started(identity)

    with pytest.raises(Started) as started:
        command(*arguments, **settings, on_start=stop)
    return started.value.args[0]


@given(seed=st.integers(0, 999))
def test_changing_any_input_changes_the_identity(seed):
    rng = np.random.default_rng(seed)
    transitions, rewards = random_arrays(seed, forbidden=0)
    row = rng.integers(3), rng.integers(4)
    moved, paid = transitions.copy(), rewards.copy()
    moved[row] = 0.999 * moved[row] + 0.001 * rng.dirichlet(np.ones(4))
    paid[row[::-1]] += 1e-9

    def variant(theta=0.0, optimizer=QUICK, run=(), **changes):
        model = {"transitions": transitions, "rewards": rewards, "discount": 0.9, "horizon": 5} | changes
        policy = ps.Linear(problem := ps.from_arrays(**model))
        policy = policy.with_theta(np.eye(len(policy.theta))[seed % len(policy.theta)] * theta)
        return identity_of(ps.search, problem, policy, optimizer, **dict(run)).variant

    variants = [
        variant(),
        variant(transitions=moved),
        variant(rewards=paid),
        variant(discount=0.9 + 1e-9),
        variant(horizon=6),
        variant(start=1),
        variant(terminal_rewards=[0, 0, 0, 1]),
        variant(states={"x": rng.random(4)}),
        variant(actions=list("abc")),
        variant(rules={"first": 0}),
        variant(idle_action="1"),
        variant(action_amounts=[0, 1, 2]),
        variant(estimated=True),
        variant(theta=1e-9),
        variant(optimizer=ps.RandomSearch(11)),
        variant(optimizer=ps.CMAES()),
        variant(run={"max_steps": 9999}),
        variant(run={"exact": False}),
    ]
    assert len(set(variants)) == len(variants)
    assert variant(run={"seed": 1, "threads": 1}, name="other") == variants[0]


QUICK = ps.RandomSearch(10)


def test_python_and_the_command_line_agree(cli):
    cli("search", *SMALL)
    (folder,) = results()
    assert ps.save_run(ps.search(ps.Tamarisk(reaches=3), None, QUICK, max_steps=50_000)) == folder.absolute()


def test_saved_runs_are_pooled_only_as_seeds():
    river = ps.Tamarisk(reaches=3)
    for seed in (0, 1):
        for base in (0, 1):
            ps.save_run(
                ps.evaluate(
                    river, ps.Priority(river, {"clear_base": base, "clear_exposure": -0.1}), seed=seed, episodes=50
                )
            )
        for units in (2, 3):
            ps.save_run(ps.search(river, ps.MLP(river, [units]), QUICK, max_steps=2000, seed=seed))
    methods = ps.compare().table.dropna(subset="runs").set_index("method")["runs"].to_dict()
    names = ["evaluate priority (clear_base=0.0)", "evaluate priority (clear_base=1.0)"]
    assert sorted(methods)[:2] == names
    assert list(methods.values()) == [2] * 4


def test_a_run_that_differs_from_its_twin_is_saved_apart():
    problem = ps.from_simulator(lambda s, a, rng: (s, secrets.randbits(40)), {"n": [0, 1]}, ["a"], 0)
    assert len({ps.save_run(ps.evaluate(problem, episodes=2)) for _ in range(2)}) == 2


def test_robustness_joins_policies_by_identity():
    rates, expected = (0, 0.1, 0.2, 0.3), {}
    for i, rate in enumerate(rates):
        river = ps.Tamarisk(reaches=3, upstream_rate=rate, discount=0.4, name=f"river {i}")
        for base in (0.1, 1)[:: (-1) ** i]:  # whatever the order
            policy = ps.MLP(river, theta={"w0": base})
            policy = policy.with_theta(policy.theta * np.sign(base - 0.5))
            ps.save_run(found := ps.evaluate(river, policy, exact=True))
            expected.setdefault(base, []).append(found.regret_percent)
    table = ps.compare().robustness()[[f"river {i}" for i in range(4)]]
    assert np.array(sorted(table.to_numpy().tolist())) == pytest.approx(np.array(sorted(expected.values())), abs=1e-3)


def test_identity_and_kernels_follow_the_products_code():
    package = Path(ps.__file__).parent
    shutil.copytree(package, "policysearch", ignore=shutil.ignore_patterns("__pycache__", "conf"))
    script = """
import policysearch as ps
from policysearch.core.random import Draws, Stream
from policysearch.ecosystems.tamarisk import kernels
draws = Draws.for_episodes(0, Stream.SCORING, range(999))
print(kernels.start(draws.keys, 0, ps.Tamarisk().reach_slots).sum(), ps.Tamarisk().fingerprint)
"""
    before = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    random = Path("policysearch/core/random.py")
    random.write_text(random.read_text().replace("0x735A2D97", "0x735A2D95"))
    after = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert all(one != other for one, other in zip(before, after, strict=True))


def test_other_code_is_not_skipped_and_has_its_own_optimum(cli, monkeypatch):
    cli("solve", "problem.reaches=2")
    for module in ("core.problem", "runs.identity"):
        monkeypatch.setattr(f"policysearch.{module}.product_digest", lambda: "edited")
    monkeypatch.setattr("policysearch.commands.job._shared_problem", lambda *_: ps.Tamarisk(reaches=2))
    assert "finished before" not in cli("solve", "problem.reaches=2")[1]
    assert (ps.compare().table["kind"] == "optimum").sum() == 2


def test_a_model_is_one_on_any_processor(monkeypatch):
    script = "import policysearch as ps; print([c().build().fingerprint for c in (ps.Fishery, ps.Wolves)])"
    plain = os.environ | {"NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"}
    here = [case().build().fingerprint for case in (ps.Fishery, ps.Wolves)]
    assert subprocess.check_output([sys.executable, "-W", "ignore", "-c", script], env=plain, text=True).strip() == str(
        here
    )
    exp = np.exp
    monkeypatch.setattr(np, "exp", lambda x: np.nextafter(exp(x), 1))
    assert ps.Wolves().build().fingerprint == here[1]


def test_mlflow_follows_the_folders(cli):
    cli("solve", "-m", "problem.reaches=2", "seed=0,1")
    first, second = results()
    seed = results()[first]["seed"]
    shutil.rmtree(first)
    cli("solve", "problem.reaches=2", f"seed={seed}")
    assert sorted(run.data.metrics["seconds"] for run in active_runs()) == sorted(
        r["seconds"] for r in results().values()
    )
    shutil.copytree(first.parent, "outputs/a copy")
    assert (ps.sync(), len(ps.compare().runs), len(active_runs())) == (0, 2, 2)
    shutil.rmtree("outputs/a copy")
    shutil.move(second, "aside")
    assert (ps.sync(), len(active_runs())) == (0, 1)
    shutil.move("aside", second)
    assert (ps.sync(), len(active_runs())) == (1, 2)
