"""`sync` and `ui`: MLflow's view of an output folder, served on loopback only."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from policysearch.errors import PolicySearchError, warn
from policysearch.runs.stored import open_runs, read_provenance, run_folders

HOST = "127.0.0.1"
USUAL_PORT = 5000
START_SECONDS = 180


def sync(output_dir: str | Path = "outputs") -> int:
    """Bring MLflow in line with the run folders, and return how many runs it lacked. This rebuilds a deleted store.

    >>> problem = ps.from_arrays([[[0, 1], [1, 0]]], [1, 4], discount=0.5)
    >>> _ = ps.save_run(ps.solve(problem), "outputs")
    >>> ps.sync("outputs")
    1
    >>> ps.sync("outputs")
    0
    """
    output_dir = Path(output_dir).expanduser().absolute()
    folders = run_folders(output_dir)
    if not folders:
        raise PolicySearchError(
            f"There are no runs in {output_dir}; run `policysearch search` first, or name their folder."
        )
    from policysearch.runs.tracking import Tracker
    from policysearch.runs.tracking.syncing import sync_store

    runs, damaged = open_runs(folders)
    for run in runs:
        try:
            read_provenance(run.folder)
        except PolicySearchError as error:
            damaged[run.folder] = str(error)
    for why in damaged.values():
        warn(f"A run is left out: {why}")
    return sync_store(Tracker(output_dir), [run for run in runs if run.folder not in damaged], damaged)


@contextmanager
def serve_ui(output_dir: Path, port: int | None = None) -> Iterator[tuple[dict[str, str], "subprocess.Popen[bytes]"]]:
    """Run MLflow's server. Once it answers, yield the link to each problem's table, and its process."""
    if os.environ.get("MLFLOW_TRACKING_URI"):
        raise PolicySearchError("Runs go to the server in MLFLOW_TRACKING_URI; open that in a browser, or unset it.")
    port = _free_port(port)
    sync(output_dir)
    from policysearch.runs.tracking import Tracker
    from policysearch.runs.tracking.app import table_paths

    log = output_dir / "cache" / "ui.log"
    server = _start_server(output_dir.absolute(), port, log)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise PolicySearchError(f"MLflow's server did not start; its reason is in {log}.")
            time.sleep(0.2)
        links = {name: f"http://{HOST}:{port}{path}" for name, path in table_paths(Tracker(output_dir)).items()}
        yield links, server
    finally:
        server.terminate()
        server.wait()


def _start_server(output_dir: Path, port: int, log: Path) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-m", "policysearch.runs.tracking.app", str(output_dir), HOST, str(port)]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}  # this server has no workers for jobs
    with log.open("wb") as output:
        return subprocess.Popen(command, env=environment, cwd=log.parent, stdout=output, stderr=output)


def _free_port(wanted: int | None) -> int:
    candidates = [USUAL_PORT, 0] if wanted is None else [wanted]  # 0 lets the system choose
    for port in candidates:
        try:
            with socket.create_server((HOST, port)) as probe:
                return probe.getsockname()[1]
        except (OSError, OverflowError):
            continue
    raise PolicySearchError(f"Port {wanted} is not free; choose another with --port, or leave it out.")


def _answers(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
