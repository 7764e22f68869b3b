"""Publishing one run, file or report as it is made."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path

from mlflow.entities import Run, ViewType

from policysearch.runs.stored import StoredRun, open_run
from policysearch.runs.tracking.connection import Connection
from policysearch.runs.tracking.entries import finished_at
from policysearch.runs.tracking.experiments import open_experiment
from policysearch.runs.tracking.names import read_family, row_names
from policysearch.runs.tracking.references import publish_references
from policysearch.runs.tracking.rows import add_files, find_row, is_active
from policysearch.runs.tracking.run_rows import add_run_files, needs_writing, rename_family, write_row
from policysearch.runs.tracking.view import VIEW_TAG, save_view

REPORTS = "reports"  # the name and the fingerprint of the experiment that holds the reports


class Tracker(Connection):
    """Writes to the store in `output_dir`, or to the server in MLFLOW_TRACKING_URI.

    Publishing twice shows a run once, and completes one that was cut off half-way. Any failure of MLflow is raised as
    a TrackingError.
    """

    def publish(self, folder: Path) -> None:
        """Show a finished run, and its problem's optimum and rules. A missing config or curve costs only a warning."""
        run = open_run(folder)
        result = run.result
        problem = result["problem_fingerprint"]
        end = finished_at(folder)
        with self.writing(result["run_id"]):
            experiment = open_experiment(self, problem, result["title"], newest=end)
            if experiment is None:
                return
            experiment_id = experiment.experiment_id
            names = row_names(read_family(run, self.output_dir))
            name = names[result["run_id"]]
            write_row(self, experiment_id, run, name, end)
            rename_family(self.client, experiment_id, names, name)
        with self.writing(problem):
            publish_references(self.client, experiment_id, [result], end)
            if VIEW_TAG not in experiment.tags:
                save_view(self.client, experiment, [result])

    def publish_file(self, folder: Path, file: Path) -> None:
        """Add a file to a run's artifacts, in place of any with its name. A run that MLflow lacks is published first.

        A run that the user has deleted from MLflow stays deleted, and does not get the file.
        """
        run = open_run(folder)
        end = finished_at(folder)
        row = self._row_of(run)
        if needs_writing(self, row, end):
            self.publish(folder)
            row = self._row_of(run)
        if row is not None and is_active(row):
            with self.writing(run.result["run_id"]):
                add_run_files(self.client, row.info.run_id, [file])

    def publish_report(self, files: Sequence[Path], *, is_new: bool = True) -> None:
        """Add files to this output folder's one row in the experiment `reports`.

        If the user has deleted that row or the experiment, only a report that `is_new` brings it back.
        """
        run_id = _report_run_id(self.server and str(self.output_dir))
        now = int(time.time() * 1000)
        with self.writing(REPORTS):
            experiment = open_experiment(self, REPORTS, REPORTS, newest=now if is_new else 0)
            if experiment is None:
                return
            experiment_id = experiment.experiment_id
            row = find_row(self.client, experiment_id, run_id, ViewType.ACTIVE_ONLY)
            if row is None:
                if not is_new and find_row(self.client, experiment_id, run_id, ViewType.DELETED_ONLY):
                    return
                tags = {"command": "compare", "run_id": run_id}
                row = self.client.create_run(experiment_id, start_time=now, tags=tags, run_name=REPORTS)
            add_files(self.client, row.info.run_id, files)
            self.client.set_terminated(row.info.run_id, end_time=now)

    def _row_of(self, run: StoredRun) -> Run | None:
        with self.writing(run.result["run_id"]):
            experiments = self.experiments(run.result["problem_fingerprint"])
            return find_row(self.client, experiments[0].experiment_id, run.result["run_id"]) if experiments else None


def _report_run_id(output_dir: str | None) -> str:
    """The run_id of an output folder's reports. Stores hold it, so how it is made must never change."""
    return hashlib.sha256(f"{output_dir!r}\0".encode()).hexdigest()[:12]
