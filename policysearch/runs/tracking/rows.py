"""Finding, finishing and withdrawing rows, whatever they show."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, RunTag, ViewType

from policysearch.runs.tracking.connection import plain

DESCRIPTION = "mlflow.note.content"  # the tag that MLflow shows as the description of a row
LARGEST_ARTIFACT = 50_000_000  # bytes; a larger file is in the run folder alone
WITHDRAWN = "withdrawn"  # the run_id of a row whose folder was redone or deleted


def search_rows(client: MlflowClient, experiment: str, condition: str = "", view: int = ViewType.ALL) -> Iterator[Run]:
    """Every row of an experiment that meets the condition, by default the deleted ones too."""
    token = None
    while True:
        page = client.search_runs([experiment], condition, run_view_type=view, page_token=token)
        yield from page
        token = page.token
        if not token:
            return


def find_row(client: MlflowClient, experiment: str, run_id: str, view: int = ViewType.ALL) -> Run | None:
    return next(search_rows(client, experiment, f"tags.run_id = '{plain(run_id)}'", view), None)


def run_id_of(row: Run) -> str:
    """Empty for a row that the user made in MLflow."""
    return row.data.tags.get("run_id", "")


def is_finished(row: Run) -> bool:
    """A row is marked as finished last, so one that is not was cut off as it was written."""
    return row.info.status == "FINISHED"


def is_active(row: Run) -> bool:
    return row.info.lifecycle_stage == "active"


def as_tags(tags: dict[str, str]) -> list[RunTag]:
    return [RunTag(key, value) for key, value in tags.items()]


def add_files(client: MlflowClient, mlflow_id: str, files: Iterable[Path]) -> None:
    """Add these files to a row's artifacts, in place of any that have their names."""
    for file in files:
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGEST_ARTIFACT:
            client.log_artifact(mlflow_id, str(file))


def withdraw(client: MlflowClient, row: Run) -> None:
    """Move a row to MLflow's deleted runs, with any notes that the user has added, and free its run_id."""
    mlflow_id = row.info.run_id
    if not is_active(row):
        client.restore_run(mlflow_id)  # a deleted row takes no tags
    client.set_tag(mlflow_id, "run_id", WITHDRAWN)
    client.delete_run(mlflow_id)
