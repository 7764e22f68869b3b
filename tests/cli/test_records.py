"""A run's identity, repeating it, and its view in MLflow."""

import json
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import policysearch as ps
from tests.runs import SMALL, active_runs, mlflow_runs, results, shown_once

MODEL = "from,action,to,probability,reward\na,stay,a,1,{}\n"
FILE = "problem=file", "problem.transitions=model.csv", "problem.discount=0.5"
OWN = "problem=simulator", "problem.code=herd.step", "problem.variables={n:[0,1]}", "problem.actions=[a]"


def values():
    return sorted(round(result["value"], 3) for result in results().values())


def test_a_run_is_skipped_until_its_input_changes(cli):
    Path("model.csv").write_text(MODEL.format(1))
    assert "finished before" not in cli("solve", *FILE)[1]
    assert "finished before" in cli("solve", *FILE, "threads=1", f"output_dir={Path('outputs').absolute()}")[1]
    (first,) = results()
    Path("model.csv").write_text(MODEL.format(3))
    cli("solve", *FILE)
    assert values() == [2, 6]
    assert shown_once()
    assert ps.compare().runs["problem"].nunique() == 2
    status, output, _ = cli("rerun", first)
    assert status == 0
    assert "model.csv has changed; its kept copy was used" in output


def test_a_users_code_and_all_that_it_reads_are_inputs(cli, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("herd.py").write_text("import rates\ndef step(state, action, rng):\n    return state, rates.RATE\n")
    for rates, factor in (("1", "1"), ("2", "1"), ("2", "3"), ("2", "3")):
        Path("rates.py").write_text(f"RATE = {rates} * int(open('factor.txt').read())")
        Path("factor.txt").write_text(factor)
        assert cli("evaluate", *OWN, "problem.discount=0.5", "episodes=2")[0] == 0
    assert values() == [2, 4, 12]
    first, _, last = sorted(results(), key=lambda folder: results()[folder]["value"])
    assert "matches" in cli("rerun", last)[1]
    assert "--trust" in cli("rerun", first)[2]
    assert "The result matches" in cli("rerun", first, "--trust")[1]


def test_rerun_says_what_differs_and_runs_no_strange_code(cli):
    cli("search", *SMALL)
    ((folder, result),) = results().items()
    assert "The result matches" in cli("rerun", folder)[1]
    (folder / "result.json").write_text(json.dumps(result | {"value": -1.0}))
    provenance = json.loads((folder / "provenance.json").read_text())
    provenance["versions"]["numpy"] = "1.0"
    (folder / "provenance.json").write_text(json.dumps(provenance))
    status, output, _ = cli("rerun", folder)
    assert status == 1
    assert "numpy was 1.0" in output
    assert "value was -1.0" in output
    (folder / "config.yaml").write_text("problem: {_target_: builtins.print}")
    assert "--trust" in cli("rerun", folder)[2]


def test_a_moved_folder_opens_and_its_store_can_be_rebuilt(cli):
    Path("model.csv").write_text(MODEL.format(1))
    cli("solve", *FILE)
    Path("outputs").rename("theirs")
    Path("model.csv").unlink()
    shutil.copytree("theirs", "bare", ignore=shutil.ignore_patterns("mlflow*"))
    for folder, added in (("theirs", 0), ("bare", 1)):
        assert ps.sync(folder) == added
        assert shown_once(folder)
        client, experiments = mlflow_runs(folder)
        (run,) = [run.info.run_id for run in experiments["model (discount=0.5)"] if "run_dir" in run.data.tags]
        assert "policy.csv" in {artifact.path for artifact in client.list_artifacts(run)}
        assert ps.rerun(*results(folder)).matches


def test_a_failing_server_costs_no_result_and_no_password(cli, monkeypatch):
    seen = []

    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers["Authorization"])
            self.send_error(400, "no")

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hunter2@127.0.0.1:{server.server_port}")
        for name in ("USERNAME", "PASSWORD"):
            monkeypatch.setenv(f"MLFLOW_TRACKING_{name}", "")
        status, output, errors = cli("search", "-m", *SMALL, "seed=0,1")
        server.shutdown()
    assert (status, len(results()), errors.count("Nothing is lost")) == (0, 2, 1)
    assert seen[-1] == "Basic YW5uOmh1bnRlcjI="
    assert "hunter2" not in output + errors
    assert not any(b"hunter2" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_a_run_folder_of_format_1_opens(cli):
    shutil.copytree(Path(__file__).parent / "format_1", "outputs")
    ((folder, stored),) = results().items()
    river = ps.Tamarisk(network=folder / "inputs" / "river.csv")
    assert ps.evaluate(river, ps.load_policy(river, folder)).value == pytest.approx(stored["value"])
    assert ps.compare().runs["value"].tolist() == [stored["value"]]
    Path("survey.csv").write_text("reach,tamarisk,native\nMouth,1,0\nNorth,0,0\nSouth,0,1\n")
    assert ps.advise(folder, "survey.csv").plan["site"].tolist()[0] == "Mouth"
    assert ps.sync() == 1
    assert shown_once()


def test_a_moved_store_keeps_its_ids_and_what_the_user_added(cli):
    Path("model.csv").write_text(MODEL.format(1))
    cli("solve", "-m", *FILE, "seed=0,1")
    client, _ = mlflow_runs()
    noted, deleted = (run.info.run_id for run in active_runs())
    client.set_tag(noted, "mlflow.note.content", f"Better than {deleted}")
    client.delete_run(deleted)
    Path("outputs").rename("moved")
    assert ps.sync("moved") == 0
    (run,) = active_runs("moved")
    assert run.info.run_id == noted
    assert run.data.tags["mlflow.note.content"] == f"Better than {deleted}"
    assert run.info.artifact_uri.startswith(Path("moved").absolute().as_uri())
    assert mlflow_runs("moved")[0].get_run(deleted).info.lifecycle_stage == "deleted"
