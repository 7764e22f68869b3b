"""Models that can only be run whole."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

import policysearch as ps
from tests.problems.harvest import code_blocks, write_files

pytestmark = pytest.mark.usefixtures("own_folder")
PARAMETERS = {"threshold": [0.0, 1.0], "crews": [1, 8], "bait": ["none", "grain; rm x"]}
YAML = """
defaults: [black_box, _self_]
parameters: {threshold: [0.0, 1.0], crews: [1, 8]}
command: [sh, model.sh, "{threshold}", {crews}, "{seed}"]
scoring_runs: 5
"""
MODEL = """
echo "$1 $2 $3" >> calls.log
echo starting
awk -v t="$1" -v c="$2" -v s="$3" -v b="$(cat best.txt)" 'BEGIN { print -9 * (t - b)^2 - (c - 3)^2 / 9 + s % 7 / 70 }'
echo
"""
SEARCH = "search", "--config-dir", ".", "problem=model", "max_steps=40"


def calls():
    return [line.split() for line in Path("calls.log").read_text().splitlines()]


@pytest.fixture
def model():
    write_files({"problem/model.yaml": YAML, "model.sh": MODEL, "best.txt": "0.3"})


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_the_manual(cli):
    config, script, commands, evaluation = code_blocks("programs.md")
    write_files({"problem/outbreak.yaml": config, "outbreak.R": script})
    assert cli(*shlex.split(commands.splitlines()[0], comments=True)[1:])[0] == 0
    status, printed, _ = cli(*shlex.split(evaluation)[1:], "problem.scoring_runs=4")
    assert status == 0
    assert "crews = 4" in printed


def test_a_search_takes_the_runs_that_it_states(cli, model):
    status, printed, errors = cli(*SEARCH)
    assert (status, "warning" in errors) == (0, False)
    assert "up to 40 runs. Its result is then scored on 5 more." in printed
    (folder,) = (path.parent for path in Path("outputs").glob("*/*/runs.png"))
    runs = pd.read_csv(folder / "runs.csv")
    search, scoring = (runs[runs["stage"] == stage] for stage in ("search", "scoring"))
    assert 36 <= len(search) <= 40
    assert len(calls()) <= len(search) + 5
    assert not set(search["seed"]) & set(scoring["seed"])
    assert json.loads((folder / "result.json").read_text())["value"] == pytest.approx(scoring["return"].mean())
    theta = json.loads((folder / "policy.json").read_text())["settings"]["theta"]
    assert theta == {"threshold": pytest.approx(0.3, abs=0.15), "crews": pytest.approx(3, abs=1)}
    assert scoring[["threshold", "crews"]].drop_duplicates().to_dict("records") == [theta]

    assert "finished before" in cli(*SEARCH)[1]  # though the program has written to a file that it names
    done = len(calls())
    assert "--trust" in cli("rerun", folder)[2]
    assert "--trust" in cli("advise", folder, "best.txt")[2]
    assert cli("rerun", folder, "--trust")[0] == 0
    assert len(calls()) == done


@pytest.mark.parametrize("file", ["model.sh", "best.txt"])
def test_scripts_and_their_data_count_in_the_identity(model, file):
    def fingerprint():
        return ps.from_program({"threshold": [0.0, 1.0]}, command=["sh", "model.sh", "{threshold}"]).fingerprint

    before = fingerprint()
    assert fingerprint() == before
    Path(file).write_text(Path(file).read_text() + "1")
    assert fingerprint() != before


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("echo 'no such patch' >&2; exit 3", "failed with exit status 3 (no such patch)"),
        ("kill -SEGV $$", "crashed (Segmentation fault)"),
        ("sleep 600", "was stopped after 1 seconds"),
        ("echo NaN; exit", "printed 'NaN' last"),
        ("echo '1,5'; exit", "printed '1,5' last"),
        ("exit", "printed nothing"),
    ],
)
def test_a_failed_run_is_named_and_costs_no_other(cli, model, monkeypatch, failure, message):
    is_due = '[ -n "$FAIL" ] && [ "$(cat calls.log | wc -l)" -ge 11 ]'
    trap = f"if {is_due}; then\nsleep 601 &\necho $! >> pids\n{failure}\nfi\n"
    Path("model.sh").write_text(trap + MODEL)
    settings = *SEARCH, "optimizer=random_search", "problem.time_limit=1"
    monkeypatch.setenv("FAIL", "yes")
    status, _, errors = cli(*settings)
    error = errors.splitlines()[-1]
    assert status == 1
    assert error.startswith("error: With threshold = ")
    assert " and seed " in error
    assert message in error
    leftovers = [psutil.Process(pid) for pid in map(int, Path("pids").read_text().split()) if psutil.pid_exists(pid)]
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in leftovers)

    (journal,) = Path("outputs").glob("cache/unfinished/*/runs.csv")
    kept = len(pd.read_csv(journal))
    assert kept >= 10
    assert str(journal.absolute()) in error
    before = len(calls())
    monkeypatch.delenv("FAIL")
    assert cli(*settings[:-1])[0] == 0
    assert len(calls()) - before <= 45 - kept


@pytest.mark.parametrize("was_run_by_hand", [False, True])
def test_a_file_that_runs_write_never_changes_the_identity(was_run_by_hand):
    write_files({"model.sh": 'echo "$1" > results/last.csv\necho 1\n', "results/other": ""})
    if was_run_by_hand:
        write_files({"results/last.csv": "old"})
    fingerprints = set()
    for seed in range(3):
        problem = ps.from_program({"x": [0.0, 1.0]}, command=["sh", "model.sh", "{x}"], scoring_runs=2)
        problem.use_cache(Path("cache"))
        fingerprints.add(ps.evaluate(problem, ps.Constant(problem, {"x": seed / 3}), seed=seed).identity.problem)
    assert len(fingerprints) == 1


def test_a_python_function_names_the_line_that_raised(cli):
    write_files({"model.py": "def run(parameters, seed):\n    return parameters['y']"})
    settings = "problem=black_box", "problem.code=model.run", "problem.parameters={x: [0, 3]}"
    assert "KeyError: 'y', at model.py line 2" in cli("search", *settings)[2]


def test_runs_that_write_one_file_go_one_at_a_time(capsys):
    write_files({"model.sh": 'echo "$1" > input.txt\nsleep 0.02\ncat input.txt\n'})
    problem = ps.from_program({"x": [0.0, 1.0]}, command=["sh", "model.sh", "{x}"], scoring_runs=2)
    result = ps.search(problem, optimizer=ps.CMAES(population=8), max_steps=24, threads=2)
    assert all(run["return"] == run["x"] for run in result.runs)
    assert "writes input.txt anew" in capsys.readouterr().err
    assert not result.identity.repeatable  # since it takes no seed


def test_a_value_stays_one_argument():
    write_files({"x": "", "model.py": "import sys\nprint('[1]', len(sys.argv) + (sys.argv[3] == 'grain; rm x'))"})
    command = [sys.executable, "-S", "model.py", "{threshold}", "--crews={crews}", "{bait}", "{other}"]
    problem = ps.from_program(PARAMETERS, command=command, scoring_runs=2)
    assert ps.evaluate(problem, ps.Constant(problem, {"bait": "grain; rm x"})).value == 6
    assert Path("x").exists()


def quadratic(parameters, seed, best):
    import random

    assert isinstance(parameters["crews"], int)
    loss = (parameters["threshold"] - best) ** 2 + abs(parameters["crews"] - 3) / 10 + (parameters["bait"] == "none")
    return random.gauss(-loss, 0.01)


def test_a_python_function_is_searched_alike_on_any_threads():
    problem = ps.from_program(PARAMETERS, quadratic, best=0.7, scoring_runs=4)
    one, two = (ps.search(problem, optimizer=ps.CMAES(), max_steps=300, threads=n) for n in (1, 2))
    assert one.runs == two.runs
    assert one.policy.named_theta == {"threshold": pytest.approx(0.7, abs=0.05), "crews": 3, "bait": "grain; rm x"}


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("1 / 0", "raised ZeroDivisionError"),
        ("__import__('os').abort()", "crashed its process"),
        ("__import__('time').sleep(600)", "stopped after 0.5 seconds"),
        ("None", "returned None"),
    ],
)
def test_a_python_function_that_fails_leaves_no_process(failure, message):
    before = set(psutil.Process().children(recursive=True))
    problem = ps.from_program({"x": [0, 9]}, eval(f"lambda parameters, seed: {failure}"), time_limit=0.5)
    with pytest.raises(ps.PolicySearchError, match=rf"With x = 4 and seed \d+, .*{message}"):
        ps.search(problem, max_steps=20)
    left = set(psutil.Process().children(recursive=True)) - before
    assert all("resource_tracker" in " ".join(process.cmdline()) for process in left)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "one of problem.code"),
        ({"command": "sh model.sh {x}"}, "give a list"),
        ({"command": ["sh", "model.sh", "{y}"]}, "does not use x"),
        ({"command": ["sh", "model.sh", "{x}"], "time_limt": 3}, "does not use time_limt"),
        ({"command": ["./model.sh", "{x}"]}, "make it executable"),
        ({"command": ["no-such-program", "{x}"]}, "no program"),
        ({"code": "model.R:run"}, "is a command"),
        ({"code": lambda x: 0}, r"run\(parameters, seed\)"),
    ],
)
def test_a_slip_is_named_before_any_run(model, settings, message):
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.from_program({"x": [0.0, 1.0]}, **settings)


def test_what_needs_states_is_refused_without_a_run(model):
    problem = ps.from_program({"x": [0.0, 1.0]}, command=["sh", "model.sh", "{x}"])
    attempts = [ps.solve, ps.estimate, lambda problem: ps.advise(ps.Constant(problem), "best.txt")]
    attempts += [lambda problem, one=one: ps.search(problem, None, one) for one in (ps.Reinforce(), ps.QLearning())]
    for attempt in attempts:
        with pytest.raises(ps.PolicySearchError, match=r"only be run whole|no state"):
            attempt(problem)
    assert not Path("calls.log").exists()
