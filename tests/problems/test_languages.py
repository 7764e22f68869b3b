"""One step in R, compiled by numba, and in worker processes."""

import gc
import os
import random
import shutil
import sqlite3
import time
from concurrent.futures import wait
from pathlib import Path

import numpy as np
import psutil
import pytest

import policysearch as ps
from experiments.site_models import landscape
from policysearch.core.random import Stream
from policysearch.numerics.compute import use_threads
from policysearch.simulation.workers import _Crew, map_on
from policysearch.usercode.generators import RestartableGenerator, as_bytes
from policysearch.usercode.processes import shared_workers, stop_shared_workers
from tests.problems.harvest import REED_R, code_blocks, loss_percent, reed, write_files

DEER, DEER_YAML, _, R_DEER, FAST_DEER, HERD, *_ = code_blocks("own-simulators.md")
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
pytestmark = pytest.mark.usefixtures("own_folder")


def deer(code, actions=("leave", "cull 2", "cull 6"), **settings):
    return ps.from_simulator(code, {"deer": [0, 40]}, actions, 0.7, start={"deer": 30}, growth=0.4, **settings)


def loaded(source, name="step"):
    Path("model.py").write_text(source)
    exec(compile(source, str(Path("model.py").absolute()), "exec"), names := {})
    return names[name]


def value(problem, **settings):
    return ps.evaluate(problem, ps.Threshold(problem), **{"episodes": 300} | settings)


def test_a_restart_sets_the_state_that_numpy_reports():
    generator = RestartableGenerator()
    draws = ps.Draws.for_episodes(0, Stream.MODEL, range(1))
    generator.rng.integers(9, dtype=np.uint32)  # which leaves half a word
    generator.restart(as_bytes(generator.seeds(draws.at(0)))[0])
    state = generator.rng.bit_generator.state
    assert state["state"]["state"] == int.from_bytes((draws.at(0).uniform(4) * 2**32).astype(">u4").tobytes())
    assert state["has_uint32"] == 0


# R


@needs_r
def test_the_manuals_deer_in_r_is_the_same_model(cli):
    in_r = DEER_YAML.replace("deer.step", "deer.R:step").replace("deer.allowed", "deer.R:allowed")
    write_files({"mine/deer.R": R_DEER} | {"problem/deer.yaml": in_r.replace("deer.R", "mine/deer.R")})
    one = value(deer("mine/deer.R:step", allowed="mine/deer.R:allowed"), episodes=2000)
    other = value(deer(loaded(DEER)), episodes=2000)
    assert one.value == pytest.approx(other.value, abs=4 * np.hypot(one.value_se, other.value_se))

    command = "evaluate", "--config-dir", ".", "problem=deer", "episodes=20"
    assert cli(*command)[0] == 0
    assert "finished before" in cli(*command)[1]
    (run,) = Path("outputs").glob("*/*/inputs")
    assert cli("rerun", run.parent)[0] == 0
    Path("mine/deer.R").write_text(R_DEER.replace("0.95", "0.9"))
    assert "finished before" not in cli(*command)[1]
    assert "--trust" in cli("rerun", run.parent)[2]
    assert cli("rerun", run.parent, "--trust")[0] == 0


@needs_r
def test_reeds_stock_in_r():
    write_files({"reed.R": REED_R})
    problem = reed("reed.R:step", width=15_000.0)
    assert loss_percent(ps.solve(problem, max_steps=1e6, episodes=2).policy) < 0.5


@needs_r
def test_r_is_started_once_and_gets_what_was_declared():
    script = """
    cat("started\\n", file = "starts.log", append = TRUE)
    step <- function(state, action, a, s, rates, grid, crew, note) {
      print("chatter")
      stopifnot(a == 2, s == "kākā", identical(rates, c(1, 2.5)), grid[1, 2] == 2, crew$size == 3, is.null(note))
      stopifnot(note_is_text == "`stop()`", is.character(action$gear), action$crews %% 1 == 0, is.logical(state$burnt))
      season <- if (state$season == "wet") "dry" else "wet"
      list(reward = action$crews + 1, ended = season == "wet", state = list(burnt = TRUE, season = season))
    }
    note_is_text <- "`stop()`"
    """
    write_files({"marsh.R": script})
    settings = {"a": 2, "s": "kākā", "rates": [1, 2.5], "grid": [[1, 2], [3, 4]], "crew": {"size": 3}, "note": None}
    variables = {"season": ["wet", "dry"], "burnt": [False, True]}
    levers = {"crews": [2, 3], "gear": ["net", "line"]}
    problem = ps.from_simulator("marsh.R:step", variables, levers, 0.5, start={"season": "wet"}, **settings)
    assert ps.evaluate(problem, episodes=5).value == 3 + 0.5 * 3
    assert Path("starts.log").read_text() == "started\n"


@needs_r
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("log(missing)", r"'burn' where n = 3, .* error in R \(.*, at faulty.R line 3\)"),
        ("list(state = state, reward = NA)", "where n = 3, .* the reward nan"),
        ("list(state = state, reward = c(1, 2))", r"where n = 3, .* c\(1, 2\) as the reward"),
        ("list(state = list(m = 1), reward = 1)", "where n = 3, .* NULL as n"),
        ("list(state = state, reward = 1, done = TRUE)", "where n = 3, .* must return list"),
        ("NULL", "where n = 3, .* NULL as n"),
        ("3", "where n = 3, .* must return list"),
        ("set.seed(1)", "where n = 3, .* calls set.seed"),
        ("quit()", "made R quit"),
    ],
)
def test_a_fault_in_r_is_named(fault, message):
    lines = ["step <- function(state, action) {", 'if (state$n == 3 && action == "burn") {', fault]
    write_files({"faulty.R": "\n".join([*lines, "} else list(state = state, reward = 1) }"])})
    problem = ps.from_simulator("faulty.R:step", {"n": [0, 5]}, ["rest", "burn"], 0.5)
    with pytest.raises(ps.PolicySearchError, match=message):
        problem.step(np.array([[1.0, 3.0, 4.0]]), np.ones(3, np.int32), ps.Draws.for_episodes(0, 0, range(3)))


@needs_r
def test_a_script_that_cannot_be_used_is_named_and_leaves_no_process():
    write_files({"empty.R": "x <- 1", "broken.R": "step <- function( {"})
    cases = {"empty.R": "name the function", "absent.R:step": "no absent.R", "empty.R:step": "not defined"}
    for code, message in (cases | {"empty.R:system": "not defined", "broken.R:step": "unexpected"}).items():
        with pytest.raises(ps.PolicySearchError, match=message):
            deer(code)
    gc.collect()
    assert not [child for child in psutil.Process().children() if child.name() == "R" and child.cwd() == os.getcwd()]  # noqa: PTH109


# Compiled

MIXED = """
RATES = [0.1, 0.25]

def growth(stock, season):
    return 1 + RATES[0 if season == "dry" else 1] * (1 - stock / 100)

def step(state, action, rng, prices, floor=1):
    catch = state["stock"] * action["rate"]
    stock = (state["stock"] - catch) * growth(state["stock"], state["season"]) * rng.gamma(20, 0.05)
    season = "wet" if rng.random() < 0.5 else "dry"
    return {"stock": stock, "season": season}, prices[action["gear"]] * catch, stock < floor
"""


def test_compiling_changes_no_result():
    plain = value(deer(loaded(DEER), allowed=loaded(DEER, "allowed")))
    compiled = deer(loaded(DEER), allowed=loaded(DEER, "allowed"), compile=True)
    compiled.code.plain = None  # so that it cannot stand in
    assert value(compiled).value == pytest.approx(plain.value, rel=1e-12)
    assert value(deer(loaded(FAST_DEER), [0, 2, 6], compile=True)).value == pytest.approx(
        value(deer(loaded(DEER))).value
    )


def test_levers_categories_helpers_and_settings_compile():
    variables = {"stock": [0.0, 100.0], "season": ["wet", "dry"]}
    levers = {"rate": [0.0, 1.0], "gear": ["net", "line"]}
    values = []
    for compiled in (False, True):
        problem = ps.from_simulator(
            loaded(MIXED), variables, levers, 0.7, compile=compiled, prices={"net": 2, "line": 0.5}
        )
        if compiled:
            problem.code.plain = None
        values.append(ps.evaluate(problem, ps.Constant(problem, {"rate": 0.4, "gear": "net"}), episodes=200).value)
    assert values[0] == pytest.approx(values[1], rel=1e-9)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reward = statistics.mean([1, 2])", r"cannot compile model.py line 6 \(.*mean"),
        ("reward = COSTS[action]", r"cannot compile model.py line 6 \(.*COSTS"),
        ("reward = helper()", "cannot compile model.py line 4"),
        ("reward = np.random.random()", "draw only from rng"),
        ("reward = 1 / 0", "ZeroDivisionError.* line 6"),
    ],
)
def test_what_cannot_be_compiled_is_named(line, message):
    source = f"""import statistics, numpy as np
COSTS = {{"leave": 0, "cull 2": 1, "cull 6": 2}}
def helper():
    return float(open(np.__file__).closed)
def step(state, action, rng, growth):
    {line}
    return state, reward
"""
    with pytest.raises(ps.PolicySearchError, match=message):
        value(deer(loaded(source), compile=True))


# Worker processes

BONUS = 0.0


def traced(state, action, rng, growth):
    """It draws from every generator, reads a global, and leaves a mark of its process."""
    if state["deer"] == 30 and rng.random() < 0.05:
        Path(f"process-{os.getpid()}").touch()
    luck = np.random.default_rng().random() + np.random.normal() + (random.random() if state["deer"] == 7 else 0)  # noqa: NPY002
    return {"deer": int(rng.integers(30))}, BONUS + luck - (action == "leave") * (state["deer"] > 20)


@pytest.fixture
def eager_workers(monkeypatch, caplog):
    """Workers start at once, and tasks wait for them. A test that fails shows why they were given up."""
    caplog.set_level("DEBUG", "policysearch.simulation.workers")

    def run(crew, function, item):
        crew._waited = 1e9
        while not (crew._is_ready() or crew.has_failed):
            time.sleep(0.01)
        return usual(crew, function, item)

    usual = _Crew.run
    monkeypatch.setattr(_Crew, "run", run)


def marks_of_workers():
    return [path for path in Path().glob("process-*") if path.name != f"process-{os.getpid()}"]


@pytest.mark.parametrize("optimizer", [ps.CMAES(32), ps.RandomSearch(10)], ids=str)
def test_workers_give_the_same_result_and_see_changed_globals(eager_workers, monkeypatch, optimizer):
    monkeypatch.setitem(globals(), "BONUS", 100.0)
    one, two = (ps.search(deer(traced), None, optimizer, max_steps=5000, episodes=300, threads=n) for n in (1, 2))
    assert marks_of_workers()
    assert one.value == two.value > 300
    assert one.policy.named_theta == two.policy.named_theta


def test_workers_do_not_share_the_numbers_of_a_generator_that_the_code_keeps(eager_workers):
    kept = np.random.default_rng(0)

    def step(state, action, rng, growth):
        Path(f"process-{os.getpid()}").touch()
        return state, kept.random()

    result = value(deer(step, horizon=1), threads=2)
    assert marks_of_workers()
    assert len(set(result.score.sample.returns)) == 300
    assert not result.identity.repeatable


def test_code_that_cannot_be_copied_runs_here(eager_workers):
    database = sqlite3.connect(":memory:", check_same_thread=False)

    def step(state, action, rng, growth):
        return traced(state, action, rng, database.execute("select 1").fetchone())

    assert value(deer(step), threads=2).value == value(deer(traced), threads=1).value
    assert not marks_of_workers()


def test_a_fault_or_a_crash_in_a_worker_is_one_error(eager_workers):
    here = os.getpid()

    def failing(state, action, rng, growth):
        return {"deer": state["deer"] - 1}, 1 / (state["deer"] - 20)

    def crashing(state, action, rng, growth):
        return {"deer": state["deer"] - 1}, os._exit(1) if state["deer"] == 20 and os.getpid() != here else 0

    for step, message in ((failing, "where deer = 20, .* ZeroDivisionError"), (crashing, "crashed")):
        with pytest.raises(ps.PolicySearchError, match=message):
            value(deer(step, horizon=15), threads=2)


def test_an_exception_that_cannot_be_copied_is_not_taken_for_a_crash(eager_workers):
    def refuse(_):
        Path(f"process-{os.getpid()}").touch()
        raise ps.NoSuchStateError(np.array([True]), lambda _: "no such herd")

    with use_threads(2), pytest.raises(ps.NoSuchStateError, match="no such herd"):
        map_on(deer(traced), refuse, range(2))
    assert marks_of_workers()


@pytest.mark.parametrize("mishap", ["os._exit(1)", "sys.modules['policysearch.simulation.workers'] = None"])
def test_workers_that_died_or_were_spoilt_between_commands_are_replaced(eager_workers, mishap):
    stop_shared_workers()
    code = f"import os, sys, time; {mishap}; time.sleep(0.3)"  # the pause leaves the second task to the other worker
    wait([shared_workers(2).submit(exec, code, {}) for _ in range(2)])
    with use_threads(2):
        assert os.getpid() not in map_on(deer(traced), lambda _: os.getpid(), range(2))


def test_code_that_no_worker_can_run_stays_here(eager_workers):
    here = os.getpid()

    def step(state, action, rng, growth):
        return state, 1.0 if os.getpid() == here else os._exit(1)

    with use_threads(2):
        assert map_on(deer(step), lambda _: os.getpid(), range(2)) == [here, here]


def test_sites_and_batch_classes_give_the_same_result_in_workers(eager_workers):
    for problem in (landscape(6), deer(loaded(HERD, "Herd"))):
        one, two = (ps.search(problem, None, ps.CMAES(32), max_steps=9000, episodes=40, threads=n) for n in (1, 2))
        assert one.value == two.value
        with use_threads(2):
            assert os.getpid() not in map_on(problem, lambda _: os.getpid(), range(2))


@needs_r
def test_r_and_environments_give_the_same_result_in_workers(eager_workers):
    write_files({"deer.R": 'file.create(paste0("process-", Sys.getpid()))\n' + R_DEER})
    for problem in (deer("deer.R:step"), ps.Gymnasium("Pendulum-v1", time_limit=10)):
        one, two = (ps.search(problem, None, ps.CMAES(32), max_steps=3000, episodes=40, threads=n) for n in (1, 2))
        assert one.value == two.value
    assert 2 <= len(marks_of_workers()) <= 3
