"""MLflow's view of the run folders. This is the only module that imports MLflow."""

import json
import logging
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pandas as pd
from filelock import FileLock

from policysearch.core.errors import PolicySearchError
from policysearch.core.problem import digest
from policysearch.core.storage import read_json
from policysearch.runs.config import flatten, read_config
from policysearch.runs.results import regret_percent

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read when MLflow is imported
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # its own limit waits minutes for a server that is down
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # its messages quote the URI
logging.getLogger("urllib3").setLevel(logging.ERROR)

STORE, ARTIFACTS = "mlflow.db", "mlflow-artifacts"
LARGEST_ARTIFACT = 50_000_000  # bytes; a larger file is in the run folder alone
NOT_METRICS = ("format_version", "seed", "max_steps", "objective.discount", "objective.horizon")
TAGS = ("command", "method", "policy")
VIEW = "policysearch"  # a saved view of the runs table, which would otherwise show no metrics
VIEW_STATE = {
    "selectedColumns": [f"metrics.`{key}`" for key in ("value", "regret_percent", "simulator_steps", "seconds")]
    + ["tags.`method`", "tags.`policy`"],
    "orderByKey": "metrics.`value`",
    "orderByAsc": False,
}


class TrackingError(PolicySearchError):
    """MLflow could not be reached or written. The run folders are not affected."""


def store_uri(path: Path) -> str:
    return "sqlite:///" + path.as_posix().replace("%", "%25").replace("?", "%3F")


class Tracker:
    """The store in `output_dir`, or the server in MLFLOW_TRACKING_URI. Whatever it shows, it shows once: a run that was
    cut off half-way is completed."""

    def __init__(self, output_dir: Path) -> None:
        self.output_dir, self.server = output_dir.absolute(), os.environ.get("MLFLOW_TRACKING_URI")
        self.uri, self.artifacts = (
            self.server or store_uri(self.output_dir / STORE),
            (self.output_dir / ARTIFACTS).as_uri(),
        )
        self._lock = FileLock(self.output_dir / "cache" / "mlflow.lock")
        with self._explained(), self._lock:
            if self.uri.startswith("http"):
                self.uri = _without_credentials(self.uri)
            elif not self.server:
                self._prepare_store()
            self.client = MlflowClient(self.uri, self.uri)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """A library's own words could hold a password, so of a server's error only the kind is given."""
        try:
            yield
        except Exception as error:
            if self.server:
                cause = error.error_code if isinstance(error, MlflowException) else type(error).__name__
                raise TrackingError(
                    f"The server in MLFLOW_TRACKING_URI failed ({cause}); check that it is up."
                ) from None
            cause = str(error).strip().partition("\n")[0]
            raise TrackingError(f"{self.output_dir / STORE} failed ({cause}); if it is damaged, delete it.") from error

    def _prepare_store(self) -> None:
        """A store that is interrupted while its tables are made never opens, so it is built aside."""
        if not (store := self.output_dir / STORE).exists():
            shutil.rmtree(aside := self.output_dir / "cache" / "new-store", ignore_errors=True)
            aside.mkdir()
            SqlAlchemyStore(store_uri(aside / STORE), self.artifacts).engine.dispose()
            (aside / STORE).replace(store)
            aside.rmdir()
        with closing(sqlite3.connect(store, timeout=60)) as database, database:  # MLflow cannot follow a moved folder
            ours = "experiment_id IN (SELECT experiment_id FROM experiment_tags WHERE key = 'problem_fingerprint')"
            move = f"UPDATE experiments SET artifact_location = ?1 WHERE artifact_location != ?1 AND {ours}"
            if database.execute(move, [self.artifacts]).rowcount:
                database.execute(
                    f"UPDATE runs SET artifact_uri = ? || '/' || run_uuid || '/artifacts' WHERE {ours}",
                    [self.artifacts],
                )

    def publish(self, folder: Path) -> None:
        """Show a finished run, and its problem's optimum."""
        result, provenance = read_json(folder / "result.json"), read_json(folder / "provenance.json")
        end = int(datetime.fromisoformat(provenance["finished"]).timestamp() * 1000)
        start, place = end - int(result["seconds"] * 1000), folder.absolute().relative_to(self.output_dir).as_posix()
        with self._explained(), self._lock:
            experiment = self._experiment(result["problem_fingerprint"], result["title"])
            if result["optimum"] is not None and (
                run := self._open(experiment, "optimum", "optimum", dict.fromkeys(TAGS, "optimum"), end)
            ):
                values = {"value": result["optimum"], "value_se": 0, "optimum": result["optimum"], "regret_percent": 0}
                self._close(run, [Metric(key, value, 0, 0) for key, value in values.items()], [], [], end)
            tags = {key: str(result[key]) for key in TAGS} | {"run_dir": place}
            if run := self._open(experiment, result["run_id"], result["name"], tags, start):
                params = [Param(_key(key), str(value)[:6000]) for key, value in flatten(read_config(folder))]
                self._close(run, list(_metrics(result, folder, end)), params, folder.iterdir(), end)

    def publish_report(self, files: Sequence[Path]) -> None:
        """As the one run of the experiment `reports` that stands for this output folder."""
        key, now = digest(self.server and str(self.output_dir))[:12], int(time.time() * 1000)
        with self._explained(), self._lock:
            run = self._open(
                self._experiment("reports", "reports"), key, "reports", {"command": "compare"}, now, again=True
            )
            self._close(str(run), [], [], files, now)

    def shown(self) -> set[str]:
        """The run_id of every run that is complete."""
        found, page = set(), None
        with self._explained():
            experiments = [experiment.experiment_id for experiment in self._ours()]
            while experiments and (page is None or page.token):
                page = self.client.search_runs(
                    experiments, "status = 'FINISHED'", ViewType.ALL, page_token=page and page.token
                )
                found |= {run.data.tags.get("run_id") for run in page}
        return found

    def tables(self) -> dict[str, str]:
        """For each experiment, the latest first, the path of its table in the UI."""
        view = f"runs?workflowType=machine_learning&viewStateShareKey={VIEW}"
        return {e.name: f"/#/experiments/{e.experiment_id}/{view}" for e in self._ours()}

    def _ours(self, fingerprint: str = "%") -> list[Any]:
        return self.client.search_experiments(
            max_results=50_000, filter_string=f"tags.problem_fingerprint LIKE '{_key_text(fingerprint)}'"
        )

    def _experiment(self, fingerprint: str, title: str) -> str:
        """One experiment per problem, told apart by content and not by name. Another machine may be making it too."""
        tags = {
            "problem_fingerprint": fingerprint,
            "mlflow.experimentKind": "custom_model_development",
            f"mlflow.sharedViewState.{VIEW}": json.dumps(VIEW_STATE),
        }
        location, number = None if self.uri.startswith("http") else self.artifacts, 0
        while not (same := self._ours(fingerprint)):
            number += 1
            try:
                return self.client.create_experiment(title[:400] + f" #{number}" * (number > 1), location, tags)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
        return same[0].experiment_id

    def _open(
        self, experiment: str, run_id: str, name: str, tags: dict[str, str], start: int, again: bool = False
    ) -> str | None:
        """The MLflow run to write, unless it is complete or the user has deleted it."""
        view = ViewType.ACTIVE_ONLY if again else ViewType.ALL
        for run in self.client.search_runs([experiment], f"tags.run_id = '{_key_text(run_id)}'", view, 1):
            return (
                run.info.run_id
                if again or (run.info.status != "FINISHED" and run.info.lifecycle_stage == "active")
                else None
            )
        return self.client.create_run(experiment, start, tags | {"run_id": run_id}, name).info.run_id

    def _close(self, run: str, metrics: list[Metric], params: list[Param], files: Iterable[Path], end: int) -> None:
        self.client.log_batch(run, metrics, params)
        for file in files:
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGEST_ARTIFACT:
                self.client.log_artifact(run, str(file))
        self.client.set_terminated(run, end_time=end)


def _without_credentials(uri: str) -> str:
    """They go to where MLflow reads them from, so that no message or stored link can hold them."""
    parts = urlsplit(uri)
    if parts.username:
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username)
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password or "")
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _metrics(result: Mapping[str, Any], folder: Path, time: int) -> Iterator[Metric]:
    """The final figures, at the last step. Before it, `value` and `regret_percent` trace the learning curve."""
    for key, value in flatten(result):
        if isinstance(value, int | float) and key not in NOT_METRICS:
            yield Metric(_key(key), float(value), time, result["simulator_steps"])
    if (folder / "curve.csv").exists():
        for point in pd.read_csv(folder / "curve.csv")[:-1].itertuples():
            when = time - int((result["seconds"] - point.seconds) * 1000)
            yield Metric("value", point.value, when, point.simulator_steps)
            if (regret := regret_percent(point.value, result["optimum"])) is not None:
                yield Metric("regret_percent", regret, when, point.simulator_steps)


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:250]


def _key_text(text: str) -> str:
    """For a filter, which has no way to escape a quote."""
    return re.sub(r"[^\w%]", "_", text)
