"""The client of an output folder's store or of a tracking server, with its locks and its errors."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType

from policysearch.errors import PolicySearchError
from policysearch.runs.tracking.local_store import (
    STORE,
    artifacts_uri,
    ensure_store,
    forget_artifact_folders,
    relocate_artifacts,
    store_uri,
)
from policysearch.runs.tracking.server import describe_fault, move_credentials_to_environment


class TrackingError(PolicySearchError):
    """MLflow could not be reached or written. The run folders are not affected."""


class Connection:
    """Opens the store in `output_dir`, which is made if need be, or the server in MLFLOW_TRACKING_URI."""

    def __init__(self, output_dir: Path) -> None:
        self.output_dir = output_dir.absolute()
        self.server = os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = self.server or store_uri(self.output_dir)
        self.artifacts = artifacts_uri(self.output_dir)
        self.over_http = self.uri.startswith("http")  # the variable may also name a database
        with self.writing("store"):
            if self.over_http:
                self.uri = move_credentials_to_environment(self.uri)
            elif not self.server:
                ensure_store(self.output_dir)
            self.client = MlflowClient(tracking_uri=self.uri, registry_uri=self.uri)
            if not self.server:
                self._follow_move()

    def experiments(self, fingerprint: str = "%", view: int = ViewType.ACTIVE_ONLY) -> list[Experiment]:
        """The experiments of one problem, or by default of all. The latest is first."""
        condition = f"tags.problem_fingerprint LIKE '{plain(fingerprint)}'"
        return self.client.search_experiments(view, max_results=50_000, filter_string=condition)

    @contextmanager
    def writing(self, part: str) -> Iterator[None]:
        """Hold the lock on a run, a problem or the "store", and turn any exception into a TrackingError.

        These blocks must not be nested, since a local store has one lock for all its parts.
        """
        try:
            with self._lock(part):
                yield
        except Exception as error:
            if self.server:
                raise TrackingError(f"The server in MLFLOW_TRACKING_URI {describe_fault(error)}.") from None
            cause = str(error).strip().partition("\n")[0]
            raise TrackingError(f"{self.output_dir / STORE} failed ({cause}); if it is damaged, delete it.") from error

    def _lock(self, part: str) -> AbstractContextManager[Any]:
        """SQLite takes one writer at a time. On a server, only those who write the same part take turns."""
        cache = self.output_dir / "cache"
        if not self.over_http:
            return FileLock(cache / "mlflow.lock")
        if part == "store":
            return nullcontext()
        return FileLock(cache / "mlflow" / f"{plain(part)}.lock")

    def _follow_move(self) -> None:
        forget_artifact_folders()
        experiments = self.experiments(view=ViewType.ALL)
        moved = [one.experiment_id for one in experiments if one.artifact_location != self.artifacts]
        if moved:
            relocate_artifacts(self.output_dir, moved)


def plain(text: str) -> str:
    """Text that is safe in a file's name, and in a filter, which has no way to escape a quote."""
    return re.sub(r"[^\w%]", "_", text)
