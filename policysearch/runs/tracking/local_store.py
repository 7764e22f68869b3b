"""The SQLite store that MLflow uses in an output folder."""

import shutil
from pathlib import Path

from mlflow.store.tracking.dbmodels.models import SqlExperiment, SqlParam
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.tracking._tracking_service import utils as client_utils

STORE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"


def store_uri(folder: Path) -> str:
    """The tracking URI of the store in a folder."""
    path = (folder / STORE).as_posix()
    return "sqlite:///" + path.replace("%", "%25").replace("?", "%3F")


def artifacts_uri(output_dir: Path) -> str:
    return (output_dir / ARTIFACTS).as_uri()


def ensure_store(output_dir: Path) -> None:
    """Make the store if there is none: aside at first, since one that is interrupted half-made never opens."""
    if (output_dir / STORE).exists():
        return
    aside = output_dir / "cache" / "new-store"
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir()
    store = SqlAlchemyStore(store_uri(aside), artifacts_uri(output_dir))
    store.engine.dispose()  # MlflowClient cannot close the file, which must be closed before it is moved
    (aside / STORE).replace(output_dir / STORE)
    aside.rmdir()
    # MLflow shares connections within a process, and those to a store that has been deleted would still read it.
    SqlAlchemyStore(store_uri(output_dir), artifacts_uri(output_dir)).engine.dispose()


def relocate_artifacts(output_dir: Path, experiment_ids: list[str]) -> None:
    """Point these experiments and their runs at the output folder, which has been moved or copied.

    MLflow stores absolute paths, and its client cannot change one, so this goes through its store's own records.
    Copying the runs would give them new ids, and so break the links and saved views that refer to them.
    """
    root = artifacts_uri(output_dir)
    store = SqlAlchemyStore(store_uri(output_dir), root)
    with store.ManagedSessionMaker(read_only=False) as session:
        for experiment_id in experiment_ids:
            experiment = session.get(SqlExperiment, int(experiment_id))
            experiment.artifact_location = root
            for run in experiment.runs:
                run.artifact_uri = f"{root}/{run.run_uuid}/artifacts"


def forget_artifact_folders() -> None:
    """MLflow remembers each run's folder of artifacts by the run's id, which a copy of the store has too."""
    getattr(client_utils, "_artifact_repos_cache", {}).clear()


def remove_params(output_dir: Path, mlflow_id: str, keys: list[str]) -> None:
    """Remove these parameters of a row, so that they can be set anew. MLflow's client cannot change one."""
    store = SqlAlchemyStore(store_uri(output_dir), artifacts_uri(output_dir))
    with store.ManagedSessionMaker(read_only=False) as session:
        session.query(SqlParam).filter(SqlParam.run_uuid == mlflow_id, SqlParam.key.in_(keys)).delete()
