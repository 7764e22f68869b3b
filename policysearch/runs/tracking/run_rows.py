"""The row of a run folder: writing it, and keeping it up to date without undoing what the user has edited."""

from collections.abc import Iterable
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Param, Run, ViewType

from policysearch.digest import digest
from policysearch.runs.stored import REPORT, StoredRun
from policysearch.runs.tracking.connection import Connection
from policysearch.runs.tracking.entries import SECOND_HALF, group_choices, run_description, run_metrics, run_params
from policysearch.runs.tracking.local_store import remove_params
from policysearch.runs.tracking.names import RowName
from policysearch.runs.tracking.rows import (
    DESCRIPTION,
    add_files,
    as_tags,
    find_row,
    is_active,
    is_finished,
    run_id_of,
    search_rows,
    withdraw,
)

RESULT_TAGS = ("command", "method", "policy", "run_id")

# The tags by which later changes are noticed.
GIVEN_NAME = "policysearch.name"  # a row with another name was renamed by the user
NAMING = "policysearch.naming"  # FAMILY-PATTERN, of the RowName
REPORT_HASH = "policysearch.report"


def needs_writing(connection: Connection, row: Run | None, end: int) -> bool:
    """Whether MLflow lacks a run that was finished at `end`, has it in part, or has another version of it."""
    if row is None:
        return True
    if not is_finished(row):
        return is_active(row)
    if connection.server:  # an older folder may be someone else's copy of the run
        return end > row.info.end_time
    return end != row.info.end_time


def write_row(connection: Connection, experiment: str, run: StoredRun, name: RowName, end: int) -> None:
    """Add, complete or replace the run's row. One that is whole, or that the user has deleted, is left as it is."""
    client = connection.client
    row = find_row(client, experiment, run.result["run_id"])
    if not needs_writing(connection, row, end):
        return
    if row is not None and is_finished(row):
        withdraw(client, row)
        row = None
    if row is None:
        tags = {key: str(run.result[key]) for key in RESULT_TAGS} | _name_tags(name)
        tags["run_dir"] = run.folder.relative_to(connection.output_dir).as_posix()
        tags[DESCRIPTION] = run_description(run)
        start = end - int(run.result["seconds"] * 1000)
        row = client.create_run(experiment, start_time=start, tags=tags, run_name=name.text)
    mlflow_id = row.info.run_id
    params = [param for param in run_params(run) if param.key not in row.data.params]
    client.log_batch(mlflow_id, metrics=run_metrics(run, end), params=params)
    add_run_files(client, mlflow_id, run.folder.iterdir())
    client.set_terminated(mlflow_id, end_time=end)


def add_run_files(client: MlflowClient, mlflow_id: str, files: Iterable[Path]) -> None:
    """Add files to a run's artifacts, and note which version of its report is among them."""
    for file in files:
        add_files(client, mlflow_id, [file])
        if file.name == REPORT and file.is_file():
            client.set_tag(mlflow_id, REPORT_HASH, _hash_of(file))


def rename_family(client: MlflowClient, experiment: str, names: dict[str, RowName], newcomer: RowName) -> None:
    """Rename those rows of a new run's family whose names show other settings than its own. Mostly there are none."""
    condition = f"tags.`{NAMING}` LIKE '{newcomer.family}-%' AND tags.`{NAMING}` != '{_name_tags(newcomer)[NAMING]}'"
    for row in list(search_rows(client, experiment, condition, ViewType.ACTIVE_ONLY)):
        if run_id_of(row) in names:
            _rename(client, row, names[run_id_of(row)], given=row.data.tags.get(GIVEN_NAME))


def refresh_row(connection: Connection, row: Run, run: StoredRun, name: RowName) -> None:
    """Give a whole row its present name and report, and what an earlier version did not write."""
    client = connection.client
    tags = row.data.tags
    if GIVEN_NAME not in tags:
        _upgrade(connection, row, run)
    _rename(client, row, name, given=tags.get(GIVEN_NAME, run.result["name"]))
    report = run.folder / REPORT
    if report.is_file() and tags.get(REPORT_HASH) != _hash_of(report):
        add_run_files(client, row.info.run_id, [report])


def _upgrade(connection: Connection, row: Run, run: StoredRun) -> None:
    """Add what the first versions did not write. The row keeps its id, and so the links to it."""
    mlflow_id = row.info.run_id
    choices = group_choices(run)
    left_open = [group for group in choices if row.data.params.get(group) == "None"]
    kept = set(row.data.params)
    if left_open and not connection.server:
        remove_params(connection.output_dir, mlflow_id, left_open)
        kept -= set(left_open)
    params = [Param(group, choice) for group, choice in choices.items() if group not in kept]
    tags = {} if DESCRIPTION in row.data.tags else {DESCRIPTION: run_description(run)}
    metrics = [metric for metric in run_metrics(run, row.info.end_time) if metric.key == SECOND_HALF]
    connection.client.log_batch(mlflow_id, metrics=metrics, params=params, tags=as_tags(tags))


def _rename(client: MlflowClient, row: Run, name: RowName, given: str | None) -> None:
    """Give a row this name, unless the user has changed the one that it was `given`."""
    tags = _name_tags(name)
    if row.info.run_name == given:
        tags["mlflow.runName"] = name.text
    changed = {key: value for key, value in tags.items() if row.data.tags.get(key) != value}
    if changed:
        client.log_batch(row.info.run_id, tags=as_tags(changed))


def _name_tags(name: RowName) -> dict[str, str]:
    return {GIVEN_NAME: name.text, NAMING: f"{name.family}-{name.pattern}"}


def _hash_of(file: Path) -> str:
    return digest(file.read_bytes())[:12]
