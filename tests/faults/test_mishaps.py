"""One mishap costs only itself."""

import gzip
import json
import os
import shutil
import struct
import subprocess
import sys
import threading
import tracemalloc
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PureWindowsPath

import gymnasium
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

import policysearch as ps
from policysearch.cli.paths import quote_paths
from policysearch.runs.inputs import common_roots, kept_name
from policysearch.runs.tracking import Tracker, TrackingError
from tests.runs import SMALL, active_runs, results, shown_once, write

MODEL = "from,action,to,probability,reward\nkākā,stay,kākā,1,1\n"
COMMAND = sys.executable, "-m", "policysearch"


@pytest.mark.rendered
def test_the_result_is_safe_before_any_figure_is_drawn(cli, monkeypatch):
    saved = []

    def failing(*_, **__):
        saved.append(len(results()))
        raise ValueError("no font")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", failing)
    status, _, errors = cli("reduce", "problem.reaches=2", "k=3")
    assert (status, set(saved)) == (0, {1})
    assert "policy.png could not be made" in errors


def test_figures_that_were_interrupted_are_drawn_next_time(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("policysearch.runs.figures.draw_policy", interrupt)
        assert cli("search", *SMALL)[0] == 130
    before = results()
    assert cli("search", *SMALL)[0] == 0
    assert results() == before
    assert (next(iter(before)) / "policy.png").exists()


def test_inputs_on_other_drives_are_kept():
    files = [PureWindowsPath(p) for p in (r"C:\me\data\a.csv", r"D:\gis\b.csv", r"\\server\share\c.csv")]
    roots = common_roots(PureWindowsPath(r"C:\me\work"), [file.parent for file in files])
    assert [kept_name(file, roots) for file in files] == ["data/a.csv", "drive-D/gis/b.csv", "drive-server-share/c.csv"]


@pytest.mark.parametrize("name", ["result.json", "config.yaml", "curve.csv", "provenance.json"])
def test_a_damaged_file_is_named_and_left_out_or_made_again(cli, monkeypatch, name):
    cli("search", "-m", *SMALL, "seed=0,1")
    folder, _ = results()
    (folder / name).write_text("{") if name.endswith("json") else (folder / name).unlink()
    for path in (*Path("outputs/cache").glob("*.npz"), *Path("outputs/sweeps").rglob("*.json")):
        path.write_bytes(b"")
    shutil.copytree("outputs", "no store/outputs", ignore=shutil.ignore_patterns("mlflow*"))
    monkeypatch.chdir("no store")
    status, _, errors = cli("sync")
    assert (status, name in errors) == (0, True)
    assert len(active_runs()) == 2 - name.endswith("json")
    assert cli("compare")[0] == 0
    assert any(name in why for why in ps.compare().missing["why"])
    assert cli("reduce", "problem.reaches=3", "k=3")[::2] == (0, "")
    assert cli("search", "-m", *SMALL, "seed=0,1")[0] == 0
    assert len(results()) == len(active_runs()) == 3
    assert not any(name in why for why in ps.compare().missing["why"])


def test_a_damaged_policy_is_named_and_made_again(cli):
    cli("solve", "problem.reaches=2")
    (folder,) = results()
    write(folder / "policy.json", "")
    assert "policy.json is damaged" in cli("rerun", folder)[2]
    cli("solve", "problem.reaches=2")
    assert ps.rerun(folder).matches


def test_a_damaged_checkpoint_starts_the_search_again():
    search = {"problem": ps.Tamarisk(reaches=2), "optimizer": ps.RandomSearch(10), "max_steps": 5000}
    assert ps.search(**search, checkpoint=Path(write("c.npz", "PK"))).value == ps.search(**search).value


def test_a_sweep_over_a_glob_lists_its_failures(cli):
    status, _, errors = cli("solve", "-m", "problem.reaches=2", "solver=glob([auto,backward*])")
    assert (status, len(results())) == (1, 1)
    assert "1 of 2 jobs failed" in errors
    assert "solver=backward_induction" in errors


@contextmanager
def server(monkeypatch, answer):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, text = answer()
            self.send_response(status)
            self.send_header("Content-Length", len(text))
            self.end_headers()
            self.wfile.write(text.encode())

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{running.server_port}")
        yield
        running.shutdown()


def test_jobs_do_not_wait_for_each_other_at_a_server(monkeypatch):
    folders = [ps.save_run(ps.solve(ps.Tamarisk(reaches=2), seed=seed)) for seed in (0, 1)]
    both = threading.Barrier(2, timeout=8)

    def once_both_have_asked():
        both.wait()
        return 400, ""

    def publish(folder):
        with pytest.raises(TrackingError):
            Tracker(Path("outputs")).publish(folder)

    with server(monkeypatch, once_both_have_asked):
        jobs = [threading.Thread(target=publish, args=[folder]) for folder in folders]
        for action in ("start", "join"):
            for job in jobs:
                getattr(job, action)()
    assert not both.broken


@pytest.mark.parametrize(
    ("status", "text", "remedy"),
    [
        (
            403,
            "Invalid Host header - possible DNS rebinding attack detected",
            "called by (403); start it with --allowed-hosts",
        ),
        (403, "Permission denied", "permission EDIT"),
        (401, "You are not authenticated.", "MLFLOW_TRACKING_USERNAME"),
    ],
)
def test_a_refusal_by_the_server_is_explained(cli, monkeypatch, status, text, remedy):
    with server(monkeypatch, lambda: (status, text)):
        exit_status, _, errors = cli("solve", "problem.reaches=2")
    assert (exit_status, remedy in errors) == (0, True)


def test_output_in_cp1252_finishes():
    write("m.csv", MODEL)
    settings = "problem=file", "problem.transitions=m.csv", "problem.discount=0.5"
    output = subprocess.check_output([*COMMAND, "solve", *settings], env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"k\u0101k\u0101" in output
    assert shown_once()
    assert os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] == "true"


def test_it_runs_where_no_cache_can_be_written():
    shutil.copytree(Path(ps.__file__).parent, "policysearch", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [Path("policysearch"), *filter(Path.is_dir, Path("policysearch").rglob("*"))]:
        (folder / "__pycache__").touch()  # a file in its way stops root too
    nowhere = {name: str(Path(write("home", "")).absolute()) for name in ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA")}
    script = "from policysearch.core.random import *; print(Draws.for_episodes(0, 0, range(3)).uniform().shape)"
    assert subprocess.check_output([sys.executable, "-c", script], env=os.environ | nowhere).strip() == b"(1, 3)"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("problem.transitions=ruin, v2.csv", "ruin, v2.csv"),
        ("problem.transitions=ruin, v2.csv:P", "ruin, v2.csv:P"),
        ("problem.transitions=[ruin, v2.csv,données/P_a.csv]", ["ruin, v2.csv", "données/P_a.csv"]),
        ("problem.transitions=données/P_*.csv", "données/P_*.csv"),
        ("problem.states=ruin, v2.csv", "ruin, v2.csv"),
        (r"problem.network=\\server\share\it's.csv", r"\\server\share\it's.csv"),
        ("output_dir=C:\\runs\\", "C:\\runs\\"),
        ("output_dir=2027_01_15", "2027_01_15"),
        ("output_dir=1e3", "1e3"),
        ("records=null", None),
        ("seed=7", 7),
        ("problem.actions=[wait,cut]", ["wait", "cut"]),
        ("problem.network=a.csv,ruin, v2.csv", ("a.csv", "ruin, v2.csv")),
        ("problem.discount=0.9,0.5", (0.9, 0.5)),
    ],
)
def test_a_path_is_what_was_typed(typed, meant):
    for name in ("ruin, v2.csv", "données/P_a.csv", "7/x"):
        write(name, "")
    override = OverridesParser.create().parse_override(quote_paths(typed))
    if isinstance(meant, tuple):
        assert tuple(getattr(item, "text", item) for item in override.sweep_iterator()) == meant
    else:
        assert override.value() == meant


def test_odd_paths_from_end_to_end(cli, monkeypatch):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    settings = "problem=file", f"problem.transitions={write('ruin, v2.csv', MODEL)}", "problem.discount=0.5"
    assert (
        cli("solve", *settings, "output_dir=2027_01_15")[0] == cli("solve", "-m", *settings, "output_dir=~/x")[0] == 0
    )
    assert len(results("2027_01_15")) == len(results("home/x")) == 1
    assert not Path("~").exists()


@contextmanager
def in_little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**8


def test_a_far_note_costs_no_memory(given_files):
    given_files("excel")
    with in_little_memory():
        problem = ps.from_files("far_note.xlsx", discount=0.9)
    assert ps.solve(problem).value == pytest.approx(10)
    assert "line 20000 ('note')" in problem.summary()


def test_a_file_that_unpacks_past_the_limit_is_refused_before_it_is_kept():
    Path("big.rds").write_bytes(gzip.compress(bytes(10**7)) * 401)
    variable = zlib.compress(struct.pack("<II", 14, 2 * 10**9 + 8) + bytes(64))
    Path("big.mat").write_bytes(bytes(124) + b"\x00\x01IM" + (struct.pack("<II", 15, len(variable)) + variable) * 2)
    for name in ("big.rds", "big.mat"):
        with in_little_memory(), pytest.raises(ps.PolicySearchError, match="limit for its format"):
            ps.from_files(name, discount=0.9)


def test_an_exact_value_needs_no_episodes():
    problem = ps.from_arrays([[[0, 1], [1, 0]]], [1, 3], 1 - 1e-9)
    assert ps.evaluate(problem, ps.Table(problem), method="linear_system").value == pytest.approx(2e9, rel=1e-6)
    with pytest.raises(ps.PolicySearchError, match="lower problem.discount"):
        ps.evaluate(problem, ps.Table(problem), episodes=5)


@pytest.mark.parametrize("optimizer", ["gp_ei", "cma_es", "smac", "random_search"])
def test_a_parameter_with_equal_bounds_is_held(cli, given_files, optimizer):
    given_files("pinned-parameter")
    model = "problem=file", "problem.transitions=model.csv", "problem.discount=0.8"
    settings = "policy=level", f"optimizer={optimizer}", "optimizer.evaluations=16", "max_steps=20000"
    assert cli("search", "--config-dir", ".", *model, *settings)[0] == 0
    ((folder, result),) = results().items()
    assert result["value"] == pytest.approx(2.5)
    assert '"shift": 0.0' in (folder / "policy.json").read_text()


@pytest.mark.parametrize(
    "case",
    [
        ps.SeaOtter(draws=20),
        ps.Wolves(max_population=600),
        ps.Reserve(presence=["01", "11"]),
        ps.Fishery(grid_points=9),
        ps.Fire(),
    ],
    ids=lambda case: case.name,
)
def test_a_case_study_is_a_problem(case):
    optimum = ps.solve(case).value
    assert (
        optimum
        == ps.solve(case.build()).value
        >= ps.evaluate(case, exact=True, episodes=2).rules[ps.FixedRule(case).name].value - 1e-5
    )
    for kind in (ps.Threshold, ps.Linear, ps.MLP, ps.Greedy):
        assert ps.search(case, kind(case), ps.RandomSearch(10), max_steps=5000).optimum == pytest.approx(optimum)
    assert ps.check_problem(case) == []
    assert ps.export(case, "model.npz")


class Long(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2, start=5), gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return 6, {}

    def step(self, action):
        self.steps += 1
        return 5, 1.0, self.steps == 8000, False, {}


def test_gymnasium_as_it_defines_things(monkeypatch):
    assert gymnasium.make("policysearch.envs:policysearch/fire-v0", render_mode=None).reset()
    monkeypatch.setitem(gymnasium.registry, "Long-v0", gymnasium.envs.registration.EnvSpec("Long-v0", Long))
    problem = ps.Gymnasium("Long-v0")
    assert problem.variables[0].categories == ("5", "6")
    assert ps.evaluate(problem, episodes=2).value == 8000
    theta = {"action 0: base": 0, "action 0: state is 0": 1, "action 0: state is 1": -1}
    write("old.json", json.dumps({"format_version": 1, "kind": "linear", "settings": {"theta": theta}}))
    assert ps.load_policy(problem, "old.json").named_theta["action 0: state is 6"] == -1
