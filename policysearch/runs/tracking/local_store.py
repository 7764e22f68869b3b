"""The SQLite store that MLflow uses in an output folder."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

STORE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"

OUR_EXPERIMENTS = "SELECT experiment_id FROM experiment_tags WHERE key = 'problem_fingerprint'"
MOVE_EXPERIMENTS = f"""
    UPDATE experiments SET artifact_location = :root
    WHERE artifact_location != :root AND experiment_id IN ({OUR_EXPERIMENTS})
"""
MOVE_RUNS = f"""
    UPDATE runs SET artifact_uri = :root || '/' || run_uuid || '/artifacts'
    WHERE experiment_id IN ({OUR_EXPERIMENTS})
"""


def store_uri(folder: Path) -> str:
    """The tracking URI of the store in a folder."""
    path = (folder / STORE).as_posix()
    return "sqlite:///" + path.replace("%", "%25").replace("?", "%3F")


def artifacts_uri(output_dir: Path) -> str:
    return (output_dir / ARTIFACTS).as_uri()


def prepare_store(output_dir: Path) -> None:
    """Make the store if there is none, and point it at its artifacts. The caller holds the store's lock."""
    if not (output_dir / STORE).exists():
        _create_store(output_dir)
    _follow_move(output_dir)


def _create_store(output_dir: Path) -> None:
    """Build the store aside and then move it in, since one that is interrupted half-made never opens."""
    aside = output_dir / "cache" / "new-store"
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir()
    store = SqlAlchemyStore(store_uri(aside), artifacts_uri(output_dir))
    store.engine.dispose()  # MlflowClient cannot close the file, which must be closed before it is moved
    (aside / STORE).replace(output_dir / STORE)
    aside.rmdir()


def _follow_move(output_dir: Path) -> None:
    """Correct the artifacts' paths, if the output folder was moved or copied.

    This is the only SQL on MLflow's tables. MLflow stores absolute paths, and its API can neither change one nor
    create a run with a given id. Copying the runs through the API would give them new ids, and so break the links,
    saved views and registered models that refer to them.
    """
    values = {"root": artifacts_uri(output_dir)}
    with closing(sqlite3.connect(output_dir / STORE, timeout=60)) as database, database:
        moved_experiments = database.execute(MOVE_EXPERIMENTS, values).rowcount
        if moved_experiments:
            database.execute(MOVE_RUNS, values)
