"""MLflow's view of the run folders. This is the only module that imports MLflow."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from filelock import FileLock

from policysearch.core.storage import atomically, read_json

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read when MLflow is imported

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, ViewType
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

logging.getLogger("mlflow").setLevel(logging.ERROR)

STORE, ARTIFACTS = "mlflow.db", "mlflow-artifacts"
NOT_METRICS = ("format_version", "seed", "max_steps")
TAGS = ("command", "method", "policy")
VIEW = "policysearch"  # a saved view of the runs table, which would otherwise show no metrics
VIEW_STATE = {
    "selectedColumns": [f"metrics.`{key}`" for key in ("value", "regret_percent", "simulator_steps", "seconds")]
    + ["tags.`method`", "tags.`policy`"],
    "orderByKey": "metrics.`value`",
    "orderByAsc": False,
}


def store_uri(path: Path) -> str:
    return "sqlite:///" + path.as_posix().replace("%", "%25").replace("?", "%3F")


class Tracker:
    """The store in `output_dir`, or the server in MLFLOW_TRACKING_URI."""

    def __init__(self, output_dir: Path) -> None:
        self.output_dir, self.server = output_dir.absolute(), os.environ.get("MLFLOW_TRACKING_URI")
        self.lock = FileLock(self.output_dir / "cache" / "mlflow.lock")
        self.uri = self.server or store_uri(self.output_dir / STORE)
        with self.lock:
            if not self.server and not (self.output_dir / STORE).exists():
                self._create_store()
        self.client = MlflowClient(self.uri, self.uri)

    def _create_store(self) -> None:
        """A store that is interrupted while its tables are made never opens, so it is built aside."""
        with atomically(self.output_dir / STORE) as partial:
            SqlAlchemyStore(store_uri(partial), (self.output_dir / ARTIFACTS).as_uri()).engine.dispose()

    def publish(self, folder: Path) -> None:
        """Show a finished run, and its problem's optimum if that is not there yet."""
        result, provenance = read_json(folder / "result.json"), read_json(folder / "provenance.json")
        end = int(datetime.fromisoformat(provenance["finished"]).timestamp() * 1000)
        with self.lock:
            experiment = self._experiment(result)
            self._show_optimum(experiment, result, end)
        tags = {key: str(result[key]) for key in TAGS} | {
            "run_dir": folder.absolute().relative_to(self.output_dir).as_posix()
        }
        run = self.client.create_run(experiment, end - int(result["seconds"] * 1000), tags, result["name"]).info.run_id
        config = yaml.safe_load((folder / "config.yaml").read_bytes())
        params = [Param(_key(key), str(value)[:6000]) for key, value in _flatten(config)]
        self.client.log_batch(run, list(_metrics(result, folder, end)), params)
        self.client.log_artifacts(run, str(folder))
        self.client.set_terminated(run, end_time=end)

    def tables(self) -> dict[str, str]:
        """For each experiment with runs, the latest first, the path of its table in the UI."""
        experiments = self.client.search_experiments(filter_string="tags.problem_fingerprint LIKE '%'")
        view = f"runs?workflowType=machine_learning&viewStateShareKey={VIEW}"
        return {e.name: f"/#/experiments/{e.experiment_id}/{view}" for e in experiments}

    def _experiment(self, result: Mapping[str, Any]) -> str:
        """One experiment per problem, told apart by content and not by name."""
        tags = {
            "problem_fingerprint": result["problem_fingerprint"],
            "mlflow.experimentKind": "custom_model_development",
            f"mlflow.sharedViewState.{VIEW}": json.dumps(VIEW_STATE),
        }
        same = self.client.search_experiments(
            filter_string=f"tags.problem_fingerprint = '{tags['problem_fingerprint']}'"
        )
        if same:
            return same[0].experiment_id
        taken = {experiment.name for experiment in self.client.search_experiments(ViewType.ALL, 50_000)}
        name = title = result["title"][:400]
        for number in range(2, len(taken) + 3):
            if name in taken:
                name = f"{title} #{number}"
        location = None if self.server else (self.output_dir / ARTIFACTS).as_uri()
        return self.client.create_experiment(name, location, tags)

    def _show_optimum(self, experiment: str, result: Mapping[str, Any], time: int) -> None:
        if result["optimum"] is None or self.client.search_runs([experiment], "tags.command = 'optimum'"):
            return
        run = self.client.create_run(experiment, time, dict.fromkeys(TAGS, "optimum"), "optimum").info.run_id
        values = {"value": result["optimum"], "value_se": 0, "optimum": result["optimum"], "regret_percent": 0}
        self.client.log_batch(run, [Metric(key, value, time, 0) for key, value in values.items()])
        self.client.set_terminated(run, end_time=time)


def _metrics(result: Mapping[str, Any], folder: Path, time: int) -> Iterator[Metric]:
    """The final figures, at the last step. Before it, `value` and `regret_percent` trace the learning curve."""
    last, optimum = result["simulator_steps"], result["optimum"]
    for key, value in _flatten(result):
        if isinstance(value, int | float) and key not in NOT_METRICS:
            yield Metric(_key(key), float(value), time, last)
    if (folder / "curve.csv").exists():
        for point in pd.read_csv(folder / "curve.csv")[:-1].itertuples():
            when = time - int((result["seconds"] - point.seconds) * 1000)
            yield Metric("value", point.value, when, point.simulator_steps)
            if optimum:
                yield Metric(
                    "regret_percent", 100 * (optimum - point.value) / abs(optimum), when, point.simulator_steps
                )


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping) and key != "theta":
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:250]
