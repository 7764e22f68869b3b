"""What the first release stored opens whole. The archive is a project folder as it left it, less the figures."""

import shutil
import sys
from pathlib import Path

import pytest

import policysearch as ps
from policysearch.runs.config import build
from policysearch.runs.stored import read_config
from tests.runs import active_runs, mlflow_runs, results, shown_once, write


@pytest.fixture
def stored(cli, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path, str(Path.cwd())])
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.xz"), filter="data")
    assert {result["format_version"] for result in results().values()} == {1}
    return results()


def test_the_store_opens_and_takes_new_runs(cli, stored):
    assert ps.sync() == 0
    assert shown_once()
    client, _ = mlflow_runs()
    assert all("policy.json" in {file.path for file in client.list_artifacts(run.info.run_id)} for run in active_runs())
    assert cli("solve", "problem.reaches=2")[0] == cli("compare")[0] == 0
    assert shown_once()
    assert len(mlflow_runs()[1]["reports"]) == 1


def test_the_store_gains_the_present_view_and_keeps_what_the_user_wrote(stored):
    client, _ = mlflow_runs()
    ids = {run.info.run_id for run in active_runs()}
    edited = next(run.info.run_id for run in active_runs() if run.info.run_name == "evaluate priority")
    client.update_run(edited, name="mine")
    client.set_tag(edited, "mlflow.note.content", "My note")
    ps.sync()
    runs = {run.info.run_id: run for run in active_runs()}
    assert set(runs) == ids
    mine = runs.pop(edited)
    assert (mine.info.run_name, mine.data.tags["mlflow.note.content"]) == ("mine", "My note")
    for run in runs.values():
        has_config = read_config(Path("outputs", run.data.tags["run_dir"]))
        description = f"policysearch {run.data.tags['command']} " if has_config else "saved from Python"
        assert description in run.data.tags["mlflow.note.content"]
        assert "None" not in (run.data.params["problem"], run.data.params["policy"])
        assert run.info.run_name != "evaluate priority"
    for name, rows in mlflow_runs()[1].items():
        assert all(client.list_artifacts(row.info.run_id) for row in rows), name


def test_every_run_is_compared_and_none_is_pooled_with_another(stored):
    found = ps.compare()
    assert sorted(found.runs["value"]) == sorted(result["value"] for result in stored.values())
    assert found.table["runs"].max() == 1
    assert found.missing.empty


def test_its_policies_earn_what_they_did(stored):
    for folder, result in stored.items():
        if result["command"] in ("search", "solve", "reduce"):
            problem = build("problem", read_config(folder))
            found = ps.evaluate(problem, ps.load_policy(problem, folder), episodes=result.get("episodes"))
            assert found.value == pytest.approx(result["value"], rel=1e-7)


def test_its_runs_give_advice_and_repeat(stored):
    surveys = {"forest": "state\nold\n", "plots": "state\ndense\n", "pond": "fish\n7\n"}
    for folder, result in stored.items():
        if survey := surveys.get(result["problem"]):
            assert len(ps.advise(folder, write("survey.csv", survey)).plan) == 1
        if result["command"] in ("solve", "reduce") or result["policy"] == "upstream_first":
            assert ps.rerun(folder).differences == []


def test_its_runs_on_sites_give_advice_and_repeat_though_their_modules_have_moved(cli):
    shutil.unpack_archive(Path(__file__).with_name("format_1_sites.tar.xz"), filter="data")
    write("r.csv", "reach,flows_into,slots\nM,,3\nN,M,1\nS,M,2\n")  # format 1 did not read such a column
    surveys = {
        "tamarisk": "reach,tamarisk,native\nM,1,0\nN,0,1\nS,1,0\n",
        "island_network": "island,infested\nThursday,yes\nHorn,no\n",
    }
    assert {result["policy"] for result in results().values()} == {"lookahead", "mlp", "priority", "reach_rules"}
    for folder, result in results().items():
        assert "_target_: policysearch.problems." in (folder / "config.yaml").read_text()
        problem = build("problem", read_config(folder))
        assert ps.evaluate(problem, ps.load_policy(problem, folder), exact=True).value == pytest.approx(result["value"])
        assert len(ps.advise(folder, write("survey.csv", surveys[result["problem"]])).plan) > 0
        if result["policy"] == "reach_rules":
            assert ps.rerun(folder).differences == []
