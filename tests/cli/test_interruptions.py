"""Nothing is lost or done twice. KILLS=20 gives the long form of the first test."""

import errno
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import policysearch as ps
from tests.optimizers.test_contract import OPTIMIZERS
from tests.runs import SMALL, results, shown_once

KILLS = int(os.environ.get("KILLS", 3))
COMMAND = sys.executable, "-m", "policysearch"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def outcome(folder):
    return {
        path.name: (
            result | {"seconds": None},
            (path / "policy.json").read_text(),
            sorted(f.name for f in path.iterdir()),
        )
        for path, result in results(folder).items()
    }


def test_a_parallel_sweep_that_is_killed_ends_like_an_unbroken_one(tmp_path):
    optimizers = "cma_es,actor_critic,q_learning,reinforce" if KILLS > 3 else "cma_es,q_learning"
    sweep = [*COMMAND, "search", "-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "problem.reaches=3"]
    sweep += [f"optimizer={optimizers}", f"seed=range({KILLS // 4 + 1})", f"max_steps={200_000 * KILLS}"]
    broken, rng = tmp_path / "broken", random.Random(0)
    for kill in range(KILLS):
        process = subprocess.Popen([*sweep, f"output_dir={broken}"], start_new_session=True, **QUIET)
        moment = broken / "cache" / ("new-store" if kill == 1 else "unfinished")
        while process.poll() is None and not moment.exists() and not (broken / "mlflow.db").exists():
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.3) if kill < 2 else rng.uniform(1, 10))
        with suppress(ProcessLookupError):
            os.killpg(
                process.pid, rng.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT]) if kill > 1 else signal.SIGKILL
            )
        process.wait()
    for name in ("broken", "unbroken"):
        subprocess.run([*sweep, f"output_dir={tmp_path / name}"], check=True, **QUIET)
    assert outcome(broken) == outcome(tmp_path / "unbroken")
    assert shown_once(broken)
    assert not len(ps.compare(broken).missing)


def test_a_figure_that_a_kill_cut_short_leaves_no_file_behind(cli, monkeypatch):
    def killed(_, path):
        path.with_name(f".partial-1-{path.name}").write_bytes(b"half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("policysearch.runs.folder.save_figure", killed)
        assert cli("search", *SMALL)[0] != 0
    (folder,) = results()
    assert list(folder.glob(".partial-*"))
    assert cli("search", *SMALL)[0] == 0
    assert (folder / "policy.png").exists()
    assert not list(folder.glob(".*"))


def test_eight_processes_start_on_an_empty_folder(tmp_path):
    processes = [
        subprocess.Popen([*COMMAND, "search", *SMALL, f"seed={i % 7}"], cwd=tmp_path, **QUIET) for i in range(8)
    ]
    assert [process.wait() for process in processes] == [0] * 8
    assert len(results(tmp_path / "outputs")) == 7
    assert shown_once(tmp_path / "outputs")


@pytest.mark.parametrize("name", [*OPTIMIZERS, "q_learning mlp"])
def test_a_search_goes_on_from_its_checkpoint(tmp_path, monkeypatch, name):
    monkeypatch.setattr("policysearch.commands.search.SAVE_SECONDS", 0)
    monkeypatch.setattr("policysearch.commands.search.SAVING_SHARE", 1e9)
    river, stepped = ps.Tamarisk(reaches=3), []

    def search(**settings):
        stepped.clear()
        policy = ps.MLP(river) if "mlp" in name else None
        return ps.search(river, policy, OPTIMIZERS[name.split()[0]], max_steps=100_000, threads=1, **settings)

    def interrupt(steps, budget, _):
        if steps > 0.6 * budget:
            raise KeyboardInterrupt

    step = river.step
    river.step = lambda states, *rest: stepped.append(states.shape[1]) or step(states, *rest)
    with pytest.raises(KeyboardInterrupt):
        search(checkpoint=tmp_path / "checkpoint.npz", progress=interrupt)
    resumed = search(checkpoint=tmp_path / "checkpoint.npz")
    assert sum(stepped) <= 40_000
    unbroken = search()
    assert resumed.policy.settings() == unbroken.policy.settings()
    assert [point[::2] for point in resumed.curve] == [point[::2] for point in unbroken.curve]


def test_a_full_disk_leaves_no_half_result(cli, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("policysearch.runs.folder.write_csv", full)
        status, _, errors = cli("search", *SMALL)
    assert (status, list(Path("outputs").rglob("*.json"))) == (1, [])
    assert "No space left" in errors
    with monkeypatch.context() as patch:
        patch.setattr("mlflow.MlflowClient.log_artifact", full)
        assert "Nothing is lost" in cli("search", *SMALL)[2]
    assert not shown_once()
    monkeypatch.setattr("policysearch.cli.jobs.RETRY_SECONDS", 0)
    assert "finished before" in cli("search", *SMALL)[1]
    assert shown_once()


def test_every_failure_is_listed_and_the_others_go_on(cli):
    status, _, errors = cli("solve", "-m", "problem.reaches=2", "problem.death_rate=2,0.1,3")
    assert (status, len(results())) == (1, 1)
    assert all(words in errors for words in ("2 of 3 jobs failed", "death_rate is 2", "death_rate is 3"))
    assert ps.compare().missing["job"].tolist() == [f"solve problem.death_rate={x} problem.reaches=2" for x in (2, 3)]
