"""MLflow's view of the run folders. This is the only package that imports MLflow.

tracker      which runs to add, complete, replace or withdraw
entries      a run folder as MLflow's metrics and parameters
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

from policysearch.runs.tracking.tracker import Tracker, TrackingError

logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # its messages quote the URI
logging.getLogger("urllib3").setLevel(logging.ERROR)

__all__ = ["Tracker", "TrackingError", "ViewType"]
