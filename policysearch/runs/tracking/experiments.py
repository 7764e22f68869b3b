"""Finding or making a problem's experiment, and what follows when the user deletes one."""

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType
from mlflow.exceptions import MlflowException

from policysearch.runs.tracking.connection import Connection
from policysearch.runs.tracking.references import is_reference
from policysearch.runs.tracking.rows import run_id_of, search_rows

LONGEST_TITLE = 400


def open_experiment(connection: Connection, fingerprint: str, title: str, *, newest: int) -> Experiment | None:
    """A problem's experiment, which is made if there is none. None if the user has deleted it.

    Args:
        title: the name of a new experiment. One that another problem has taken gets a number.
        newest: when the newest of the things to be shown was made. If that was after the experiment was deleted, the
            experiment comes back, but without its old runs.
    """
    client = connection.client
    tags = {"problem_fingerprint": fingerprint, "mlflow.experimentKind": "custom_model_development"}
    location = None if connection.over_http else connection.artifacts
    name = title[:LONGEST_TITLE]
    number = 1
    while True:
        existing = connection.experiments(fingerprint, ViewType.ALL)  # in every round: another machine may make it too
        if existing:
            return _active_one(client, existing, newest)
        try:
            return client.get_experiment(client.create_experiment(name, artifact_location=location, tags=tags))
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        number += 1
        name = f"{title[:LONGEST_TITLE]} #{number}"


def _active_one(client: MlflowClient, experiments: list[Experiment], newest: int) -> Experiment | None:
    for experiment in experiments:
        if experiment.lifecycle_stage == "active":
            return experiment
    last_deleted = max(experiments, key=lambda experiment: experiment.last_update_time)
    if newest <= last_deleted.last_update_time:
        return None
    _restore_without_runs(client, last_deleted.experiment_id)
    return last_deleted


def _restore_without_runs(client: MlflowClient, experiment: str) -> None:
    """MLflow restores every row with its experiment, so all but the optimum and the fixed rules are deleted again."""
    old_rows = [row for row in search_rows(client, experiment) if not is_reference(run_id_of(row))]
    try:
        client.restore_experiment(experiment)
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":  # among the deleted: another job has just restored it
            return
        raise
    for row in old_rows:
        client.delete_run(row.info.run_id)
