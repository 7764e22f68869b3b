"""Keeping MLflow's runs in line with the run folders.

A problem is an experiment, tagged with its `problem_fingerprint`. A run folder is an MLflow run, tagged with its
`run_id`. MLflow has an id of its own for each run, called `mlflow_id` here. Times are in milliseconds.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, ViewType
from mlflow.exceptions import MlflowException

from policysearch.errors import PolicySearchError
from policysearch.runs.stored import StoredRun, open_run
from policysearch.runs.tracking.entries import finished_at, optimum_metrics, run_metrics, run_params
from policysearch.runs.tracking.local_store import STORE, artifacts_uri, ensure_store, relocate_artifacts, store_uri
from policysearch.runs.tracking.server import describe_fault, move_credentials_to_environment

LARGEST_ARTIFACT = 50_000_000  # bytes; a larger file is in the run folder alone
LONGEST_TITLE = 400
OPTIMUM = "optimum"  # the run_id of the run that shows a problem's optimum
WITHDRAWN = "withdrawn"  # the run_id of a run whose folder was redone or deleted
REPORTS = "reports"  # the name and the fingerprint of the experiment that holds the reports
TAGS = ("command", "method", "policy")
VIEW = "policysearch"  # a saved view of the runs table, which would otherwise show no metrics
VIEW_STATE = {
    "selectedColumns": [
        "metrics.`value`",
        "metrics.`regret_percent`",
        "metrics.`simulator_steps`",
        "metrics.`seconds`",
        "tags.`method`",
        "tags.`policy`",
    ],
    "orderByKey": "metrics.`value`",
    "orderByAsc": False,
}


class TrackingError(PolicySearchError):
    """MLflow could not be reached or written. The run folders are not affected."""


class RunKey(NamedTuple):
    """What matches an MLflow run with a run folder."""

    problem: str  # its fingerprint
    run_id: str | None  # None for a run that the user made in MLflow


class Tracker:
    """Writes to the store in `output_dir`, or to the server in MLFLOW_TRACKING_URI.

    Publishing twice shows a run once, and completes one that was cut off half-way. Any failure of MLflow is raised as
    a TrackingError.
    """

    def __init__(self, output_dir: Path) -> None:
        self.output_dir = output_dir.absolute()
        self.server = os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = self.server or store_uri(self.output_dir)
        self.artifacts = artifacts_uri(self.output_dir)
        self._over_http = self.uri.startswith("http")  # the variable may also name a database
        with self._tracking_errors(), self._lock("store"):
            if self._over_http:
                self.uri = move_credentials_to_environment(self.uri)
            elif not self.server:
                ensure_store(self.output_dir)
            self.client = MlflowClient(tracking_uri=self.uri, registry_uri=self.uri)
            if not self.server:
                self._follow_move()

    def _follow_move(self) -> None:
        experiments = self._experiments(view=ViewType.ALL)
        moved = [one.experiment_id for one in experiments if one.artifact_location != self.artifacts]
        if moved:
            relocate_artifacts(self.output_dir, moved)

    def publish(self, folder: Path) -> None:
        """Show a finished run, and its problem's optimum. A missing config or curve costs only a warning."""
        result = open_run(folder).result
        problem = result["problem_fingerprint"]
        end = finished_at(folder)
        start = end - int(result["seconds"] * 1000)
        tags = {key: str(result[key]) for key in TAGS}
        tags["run_dir"] = folder.absolute().relative_to(self.output_dir).as_posix()
        with self._tracking_errors():
            with self._lock(result["run_id"]):
                experiment = self._find_or_create_experiment(problem, result["title"])
                mlflow_id = self._start_run(
                    experiment, run_id=result["run_id"], name=result["name"], tags=tags, start=start, end=end
                )
                if mlflow_id:
                    params = run_params(folder)
                    metrics = run_metrics(result, folder, end)
                    self._finish_run(mlflow_id, end, metrics=metrics, params=params, files=folder.iterdir())
            if result["optimum"] is not None:
                with suppress(Timeout), self._lock(problem, wait=False):  # whoever holds the lock is publishing it
                    self._publish_optimum(experiment, result["optimum"], end)

    def publish_report(self, files: Sequence[Path]) -> None:
        """Add files to this output folder's one run in the experiment `reports`."""
        run_id = _report_run_id(self.server and str(self.output_dir))
        now = int(time.time() * 1000)
        with self._tracking_errors(), self._lock(REPORTS):
            experiment = self._find_or_create_experiment(REPORTS, REPORTS)
            run = self._find_run(experiment, run_id, ViewType.ACTIVE_ONLY)
            if run is None:
                tags = {"command": "compare", "run_id": run_id}
                run = self.client.create_run(experiment, start_time=now, tags=tags, run_name=REPORTS)
            self._finish_run(run.info.run_id, now, files=files)

    def unpublished(self, runs: Iterable[StoredRun]) -> list[StoredRun]:
        """Those of these runs that MLflow lacks, has in part or out of date, or has without their optimum."""
        with self._tracking_errors():
            shown = {key: run for key, run in self._all_runs() if _is_finished(run)}
        return [stored for stored in runs if not self._is_published(stored, shown)]

    def withdraw_all_but(self, runs: Collection[StoredRun], damaged: Collection[Path]) -> None:
        """Take out the runs whose folders are gone. A server keeps them, since it may show other people's folders."""
        if self.server:
            return
        with self._tracking_errors(), self._lock("store"):
            active = [(key, run) for key, run in self._all_runs() if _is_active(run)]
            kept = {RunKey(result["problem_fingerprint"], result["run_id"]) for _, result in runs}
            kept |= {key for key, run in active if self._has_folder(run, damaged)}
            kept |= {RunKey(key.problem, OPTIMUM) for key in kept}
            for key, run in active:
                if key.run_id and key.problem != REPORTS and key not in kept:
                    self._withdraw(run)

    def table_paths(self) -> dict[str, str]:
        """For each experiment, the latest first, the path of its table in the UI."""
        view = f"runs?workflowType=machine_learning&viewStateShareKey={VIEW}"
        return {
            experiment.name: f"/#/experiments/{experiment.experiment_id}/{view}" for experiment in self._experiments()
        }

    def _lock(self, part: str, wait: bool = True) -> AbstractContextManager[Any]:
        """SQLite takes one writer at a time. On a server, only those who write the same part take turns."""
        cache = self.output_dir / "cache"
        if not self._over_http:
            return FileLock(cache / "mlflow.lock")
        if part == "store":
            return nullcontext()
        return FileLock(cache / "mlflow" / f"{_plain(part)}.lock", timeout=-1 if wait else 0)

    @contextmanager
    def _tracking_errors(self) -> Iterator[None]:
        """Turn any exception into a TrackingError."""
        try:
            yield
        except Exception as error:
            if self.server:
                raise TrackingError(f"The server in MLFLOW_TRACKING_URI {describe_fault(error)}.") from None
            cause = str(error).strip().partition("\n")[0]
            raise TrackingError(f"{self.output_dir / STORE} failed ({cause}); if it is damaged, delete it.") from error

    def _experiments(self, fingerprint: str = "%", view: int = ViewType.ACTIVE_ONLY) -> list[Experiment]:
        """The experiments of one problem, or by default of all."""
        condition = f"tags.problem_fingerprint LIKE '{_plain(fingerprint)}'"
        return self.client.search_experiments(view, max_results=50_000, filter_string=condition)

    def _find_or_create_experiment(self, fingerprint: str, title: str) -> str:
        """The id of a problem's experiment. A title that another problem has taken gets a number."""
        tags = {
            "problem_fingerprint": fingerprint,
            "mlflow.experimentKind": "custom_model_development",
            f"mlflow.sharedViewState.{VIEW}": json.dumps(VIEW_STATE),
        }
        location = None if self._over_http else self.artifacts
        name = title[:LONGEST_TITLE]
        number = 1
        while True:
            existing = self._experiments(fingerprint)  # in every round, since another machine may be making it too
            if existing:
                return existing[0].experiment_id
            try:
                return self.client.create_experiment(name, artifact_location=location, tags=tags)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            number += 1
            name = f"{title[:LONGEST_TITLE]} #{number}"

    def _all_runs(self) -> Iterator[tuple[RunKey, Run]]:
        """Every run of the problems' experiments, the deleted ones too."""
        problems = {each.experiment_id: each.tags["problem_fingerprint"] for each in self._experiments()}
        if not problems:
            return
        token = None
        while True:
            page = self.client.search_runs(list(problems), run_view_type=ViewType.ALL, page_token=token)
            for run in page:
                yield RunKey(problems[run.info.experiment_id], run.data.tags.get("run_id")), run
            token = page.token
            if not token:
                return

    def _find_run(self, experiment: str, run_id: str, view: int) -> Run | None:
        condition = f"tags.run_id = '{_plain(run_id)}'"
        runs = self.client.search_runs([experiment], condition, run_view_type=view, max_results=1)
        return runs[0] if runs else None

    def _is_published(self, stored: StoredRun, shown: dict[RunKey, Run]) -> bool:
        problem = stored.result["problem_fingerprint"]
        run = shown.get(RunKey(problem, stored.result["run_id"]))
        if run is None:
            return False
        if stored.result["optimum"] is not None and RunKey(problem, OPTIMUM) not in shown:
            return False
        try:
            end = finished_at(stored.folder)
        except PolicySearchError:  # a damaged folder has nothing newer to show
            return True
        return not self._is_outdated(run, end)

    def _is_outdated(self, run: Run, end: int | None) -> bool:
        """Whether the run's folder, which was finished at `end`, has been made anew since it was published."""
        if end is None or not _is_finished(run):
            return False
        if self.server:  # an older folder may be someone else's copy of the run
            return end > run.info.end_time
        return end != run.info.end_time

    def _has_folder(self, run: Run, damaged: Collection[Path]) -> bool:
        run_dir = run.data.tags.get("run_dir")
        if not run_dir:
            return False
        folder = self.output_dir / run_dir
        return folder in damaged or (folder / "result.json").exists()

    def _publish_optimum(self, experiment: str, optimum: float, when: int) -> None:
        tags = dict.fromkeys(TAGS, OPTIMUM)
        mlflow_id = self._start_run(experiment, run_id=OPTIMUM, name=OPTIMUM, tags=tags, start=when)
        if mlflow_id:
            self._finish_run(mlflow_id, when, metrics=optimum_metrics(optimum))

    def _start_run(
        self, experiment: str, *, run_id: str, name: str, tags: dict[str, str], start: int, end: int | None = None
    ) -> str | None:
        """MLflow's id of the run to write, or None if it is complete or the user has deleted it.

        Args:
            end: when the run's folder was finished. A run that shows another version of the folder is replaced.
        """
        existing = self._find_run(experiment, run_id, ViewType.ALL)
        if existing is not None:
            if not self._is_outdated(existing, end):
                was_cut_off = _is_active(existing) and not _is_finished(existing)
                return existing.info.run_id if was_cut_off else None
            self._withdraw(existing)
        run = self.client.create_run(experiment, start_time=start, tags=tags | {"run_id": run_id}, run_name=name)
        return run.info.run_id

    def _finish_run(
        self,
        mlflow_id: str,
        end: int,
        *,
        metrics: Sequence[Metric] = (),
        params: Sequence[Param] = (),
        files: Iterable[Path] = (),
    ) -> None:
        """Write a run's content, and only then mark it as finished."""
        self.client.log_batch(mlflow_id, metrics=list(metrics), params=list(params))
        for file in files:
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGEST_ARTIFACT:
                self.client.log_artifact(mlflow_id, str(file))
        self.client.set_terminated(mlflow_id, end_time=end)

    def _withdraw(self, run: Run) -> None:
        """Move a run to MLflow's deleted runs, with any notes that the user has added, and free its run_id."""
        mlflow_id = run.info.run_id
        if not _is_active(run):
            self.client.restore_run(mlflow_id)  # a deleted run takes no tags
        self.client.set_tag(mlflow_id, "run_id", WITHDRAWN)
        self.client.delete_run(mlflow_id)


def _is_finished(run: Run) -> bool:
    return run.info.status == "FINISHED"


def _is_active(run: Run) -> bool:
    return run.info.lifecycle_stage == "active"


def _report_run_id(output_dir: str | None) -> str:
    """The run_id of an output folder's reports. Stores hold it, so how it is made must never change."""
    return hashlib.sha256(f"{output_dir!r}\0".encode()).hexdigest()[:12]


def _plain(text: str) -> str:
    """Text that is safe in a file's name, and in a filter, which has no way to escape a quote."""
    return re.sub(r"[^\w%]", "_", text)
