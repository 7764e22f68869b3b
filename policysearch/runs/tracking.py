"""MLflow's view of the run folders. This is the only module that imports MLflow."""

import hashlib
import json
import logging
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from filelock import FileLock, Timeout

from policysearch.errors import PolicySearchError, warn
from policysearch.runs.config import flatten
from policysearch.runs.results import regret_percent
from policysearch.runs.stored import StoredRun, open_run, read_config, read_curve, read_provenance

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read when MLflow is imported
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # its own limit waits minutes for a server that is down
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "10")
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # with an emoji, which not every output can take

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # its messages quote the URI
logging.getLogger("urllib3").setLevel(logging.ERROR)

STORE, ARTIFACTS = "mlflow.db", "mlflow-artifacts"
LARGEST_ARTIFACT = 50_000_000  # bytes; a larger file is in the run folder alone
NOT_METRICS = ("format_version", "seed", "max_steps", "objective.discount", "objective.horizon")
WITHDRAWN = "withdrawn"  # the run_id of a run whose folder was redone or deleted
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
        with self._explained(), self._turn("store"):
            if self.uri.startswith("http"):
                self.uri = _without_credentials(self.uri)
            elif not self.server:
                self._prepare_store()
            self.client = MlflowClient(self.uri, self.uri)

    def _turn(self, part: str, wait: bool = True) -> AbstractContextManager[Any]:
        """SQLite takes one writer at a time. On a server, only those who write the same part take turns."""
        if not self.uri.startswith("http"):
            return FileLock(self.output_dir / "cache" / "mlflow.lock")
        if part == "store":
            return nullcontext()
        return FileLock(self.output_dir / "cache" / "mlflow" / f"{_key_text(part)}.lock", -1 if wait else 0)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """A library's own words could hold a password, so of a server's error only the kind is given."""
        try:
            yield
        except Exception as error:
            if self.server:
                raise TrackingError(f"The server in MLFLOW_TRACKING_URI {_server_fault(error)}.") from None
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
        """Show a finished run, and its problem's optimum. A missing config or curve is named, and left out."""
        result, end = open_run(folder).result, _finished_at(folder)
        start, place = end - int(result["seconds"] * 1000), folder.absolute().relative_to(self.output_dir).as_posix()
        tags = {key: str(result[key]) for key in TAGS} | {"run_dir": place}
        with self._explained():
            with self._turn(result["run_id"]):
                experiment = self._experiment(result["problem_fingerprint"], result["title"])
                if run := self._open(experiment, result["run_id"], result["name"], tags, start, end):
                    config = _if_whole(read_config, folder) or {}
                    params = [Param(_key(key), str(value)[:6000]) for key, value in flatten(config)]
                    self._close(run, list(_metrics(result, folder, end)), params, folder.iterdir(), end)
            if result["optimum"] is not None:
                with suppress(Timeout), self._turn(result["problem_fingerprint"], wait=False):  # or another job does it
                    self._publish_optimum(experiment, result["optimum"], end)

    def _publish_optimum(self, experiment: str, optimum: float, time: int) -> None:
        if run := self._open(experiment, "optimum", "optimum", dict.fromkeys(TAGS, "optimum"), time):
            values = {"value": optimum, "value_se": 0, "optimum": optimum, "regret_percent": 0}
            self._close(run, [Metric(key, value, 0, 0) for key, value in values.items()], [], [], time)

    def publish_report(self, files: Sequence[Path]) -> None:
        """As the one run of the experiment `reports` that stands for this output folder."""
        key, now = _report_key(self.server and str(self.output_dir)), int(time.time() * 1000)
        with self._explained(), self._turn("reports"):
            experiment = self._experiment("reports", "reports")
            runs = self.client.search_runs([experiment], f"tags.run_id = '{key}'", ViewType.ACTIVE_ONLY, 1)
            tags = {"command": "compare", "run_id": key}
            run = runs[0] if runs else self.client.create_run(experiment, now, tags, "reports")
            self._close(run.info.run_id, [], [], files, now)

    def lacking(self, runs: Iterable[StoredRun]) -> list[StoredRun]:
        """Those of these runs that are not shown whole and as they are now, or whose optimum is not."""
        with self._explained():
            shown = {key: run for key, run in self._shown() if run.info.status == "FINISHED"}
        lacking = []
        for stored in runs:
            problem = stored.result["problem_fingerprint"]
            run, end = shown.get((problem, stored.result["run_id"])), None
            with suppress(PolicySearchError):
                end = _finished_at(stored.folder)
            has_optimum = stored.result["optimum"] is None or (problem, "optimum") in shown
            if not run or self._is_outdated(run, end) or not has_optimum:
                lacking.append(stored)
        return lacking

    def withdraw_all_but(self, runs: Collection[StoredRun], damaged: Collection[Path]) -> None:
        """Take out the runs whose folders are gone. A server keeps them, since it may show other people's folders."""
        if self.server:
            return
        kept = {(run["problem_fingerprint"], name) for _, run in runs for name in (run["run_id"], "optimum")}
        with self._explained(), self._turn("store"):
            shown = [(key, run) for key, run in self._shown() if run.info.lifecycle_stage == "active"]
            for (problem, run_id), run in shown:
                place = run.data.tags.get("run_dir")
                if place and (
                    (self.output_dir / place) in damaged or (self.output_dir / place / "result.json").exists()
                ):
                    kept |= {(problem, run_id), (problem, "optimum")}
            for (problem, run_id), run in shown:
                if run_id and problem != "reports" and (problem, run_id) not in kept:
                    self._withdraw(run)

    def _shown(self) -> Iterator[tuple[tuple[str, str | None], Any]]:
        """Each run of our experiments, by its problem's fingerprint and its run_id."""
        problems, page = {e.experiment_id: e.tags["problem_fingerprint"] for e in self._ours()}, None
        while problems and (page is None or page.token):
            page = self.client.search_runs(list(problems), "", ViewType.ALL, page_token=page and page.token)
            yield from (((problems[run.info.experiment_id], run.data.tags.get("run_id")), run) for run in page)

    def _is_outdated(self, run: Any, end: int | None) -> bool:
        """Whether the folder was made anew. On a server, an older folder may be someone else's copy of the run."""
        if end is None or run.info.status != "FINISHED":
            return False
        return end > run.info.end_time if self.server else end != run.info.end_time

    def _withdraw(self, run: Any) -> None:
        """MLflow keeps it among its deleted runs, with any notes that the user has added."""
        if run.info.lifecycle_stage != "active":
            self.client.restore_run(run.info.run_id)
        self.client.set_tag(run.info.run_id, "run_id", WITHDRAWN)
        self.client.delete_run(run.info.run_id)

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
        self, experiment: str, run_id: str, name: str, tags: dict[str, str], start: int, end: int | None = None
    ) -> str | None:
        """The MLflow run to write, unless it is complete or the user has deleted it. `end` is the folder's time."""
        for run in self.client.search_runs([experiment], f"tags.run_id = '{_key_text(run_id)}'", ViewType.ALL, 1):
            if self._is_outdated(run, end):
                self._withdraw(run)
            else:
                return (
                    run.info.run_id if run.info.status != "FINISHED" and run.info.lifecycle_stage == "active" else None
                )
        return self.client.create_run(experiment, start, tags | {"run_id": run_id}, name).info.run_id

    def _close(self, run: str, metrics: list[Metric], params: list[Param], files: Iterable[Path], end: int) -> None:
        self.client.log_batch(run, metrics, params)
        for file in files:
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGEST_ARTIFACT:
                self.client.log_artifact(run, str(file))
        self.client.set_terminated(run, end_time=end)


def _server_fault(error: Exception) -> str:
    """The cause and the remedy, in our own words."""
    text, code = str(error), getattr(error, "error_code", None)
    if "Invalid Host header" in text:
        return "refuses the name that it was called by (403); start it with --allowed-hosts NAME:PORT"
    if code == "PERMISSION_DENIED" or "error code 403" in text:
        return (
            "refuses this user (403); ask the owner of the problem's experiment for the permission EDIT, or if the "
            "server has no logins, start it with --allowed-hosts NAME:PORT"
        )
    if code == "UNAUTHENTICATED" or "error code 401" in text:
        return "asks for a login (401); set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
    return f"failed ({code if isinstance(error, MlflowException) else type(error).__name__}); check that it is up"


def _finished_at(folder: Path) -> int:
    """In milliseconds."""
    return int(datetime.fromisoformat(read_provenance(folder)["finished"]).timestamp() * 1000)


def _report_key(place: str | None) -> str:
    """Stores hold it, so how it is made must never change."""
    return hashlib.sha256(f"{place!r}\0".encode()).hexdigest()[:12]


def _if_whole(read: Callable[[Path], Any], folder: Path) -> Any:
    try:
        return read(folder)
    except PolicySearchError as error:
        warn(f"MLflow shows the run without one part: {error}")
        return None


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
        if isinstance(value, int | float) and key not in NOT_METRICS and not key.startswith("settings."):
            yield Metric(_key(key), float(value), time, result["simulator_steps"])
    if result["command"] == "search" and (curve := _if_whole(read_curve, folder)) is not None:
        for point in curve.astype({"simulator_steps": int})[:-1].itertuples():
            when = time - int((result["seconds"] - point.seconds) * 1000)
            yield Metric("value", point.value, when, point.simulator_steps)
            if (regret := regret_percent(point.value, result["optimum"])) is not None:
                yield Metric("regret_percent", regret, when, point.simulator_steps)


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:250]


def _key_text(text: str) -> str:
    """For a filter, which has no way to escape a quote."""
    return re.sub(r"[^\w%]", "_", text)
