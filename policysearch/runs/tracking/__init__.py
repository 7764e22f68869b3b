"""MLflow's view of the run folders. This is the only package that imports MLflow.

A problem is an experiment, tagged with its `problem_fingerprint`. A run folder is an MLflow run, tagged with its
`run_id`. An MLflow run is called a row here, and MLflow's own id for it `mlflow_id`. Times are in milliseconds.

tracker      publishing one run, file or report as it is made
syncing      bringing the whole store in line with the folders
connection   the client, its locks and its errors
experiments  finding or making a problem's experiment, and what follows when the user deletes one
rows         finding, finishing and withdrawing rows
run_rows     the row of a run folder
references   the rows of the optimum and of the fixed rules
entries      a run folder as MLflow's metrics, parameters and description
names        names that tell the runs of a sweep apart
view         the columns and charts that a problem's table opens with
app          the server of `policysearch ui`
local_store  the SQLite store in an output folder: making it, and following it when it moves
server       a tracking server's credentials and refusals
"""

import logging
import os

# MLflow reads some of these as it is imported, so they come before the imports below.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # its own limit waits minutes for a server that is down
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "10")
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # with an emoji, which not every output can take

from mlflow.entities import ViewType

from policysearch.runs.tracking.connection import TrackingError
from policysearch.runs.tracking.tracker import Tracker

logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # its messages quote the URI
logging.getLogger("urllib3").setLevel(logging.ERROR)

__all__ = ["Tracker", "TrackingError", "ViewType"]
