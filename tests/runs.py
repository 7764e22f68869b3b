"""Reading what a command left in an output folder."""

import json
from pathlib import Path

from policysearch.runs.tracking import Tracker, ViewType

SMALL = ("problem.reaches=3", "optimizer=random_search", "optimizer.evaluations=10", "max_steps=50000")


def results(folder="outputs"):
    return {path.parent: json.loads(path.read_text()) for path in sorted(Path(folder).glob("*/*/result.json"))}


def mlflow_runs(folder="outputs"):
    client = Tracker(Path(folder)).client
    return client, {
        e.name: client.search_runs([e.experiment_id], "", ViewType.ALL) for e in client.search_experiments()
    }


def shown_once(folder="outputs"):
    """Whether MLflow has one finished run for each run folder, and for each problem's optimum and fixed rules."""
    runs, stored = [run for own in mlflow_runs(folder)[1].values() for run in own], results(folder).values()
    optima = {result["problem_fingerprint"] for result in stored if result["optimum"] is not None}
    rules = {(result["problem_fingerprint"], name) for result in stored for name in result["rules"]}
    shown = [run.data.tags["run_id"] for run in runs if run.data.tags["command"] != "compare"]
    wanted = [result["run_id"] for result in stored] + ["optimum"] * len(optima)
    wanted += [f"rule {name}" for _, name in rules]
    return sorted(shown) == sorted(wanted) and all(run.info.status == "FINISHED" for run in runs)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return name


def active_runs(folder="outputs"):
    """MLflow's runs as its table shows them, less the optima, fixed rules and reports."""
    runs = [run for own in mlflow_runs(folder)[1].values() for run in own if run.info.lifecycle_stage == "active"]
    return [run for run in runs if run.data.tags["command"] not in ("optimum", "rule", "compare")]
