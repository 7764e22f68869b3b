"""The server of `policysearch ui`: MLflow's own, with one more page, through which a problem's table is opened.

MLflow applies a saved view that is named in a link only until the page is reloaded or left. What lasts is the view
that it keeps in the browser's storage. So the extra page copies the saved views there, and then goes on to the table.
"""

import json
import os
import sys
from pathlib import Path

from policysearch.runs.tracking.connection import Connection
from policysearch.runs.tracking.view import VIEW_TAG


def table_paths(connection: Connection) -> dict[str, str]:
    """For each experiment, the latest first, the path that opens its table."""
    return {experiment.name: f"/table/{experiment.experiment_id}" for experiment in connection.experiments()}


def serve(output_dir: Path, host: str, port: int) -> None:
    """Serve the store of an output folder until the process is stopped."""
    connection = Connection(output_dir)
    page = _opening_page(connection)

    # These imports take a while, and only the server's process needs them.
    import uvicorn
    from mlflow.server import app, constants
    from mlflow.server.fastapi_app import create_fastapi_app

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = connection.uri
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = connection.uri
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = connection.artifacts
    app.add_url_rule("/table/<int:experiment_id>", "table", lambda experiment_id: page)
    uvicorn.run(create_fastapi_app(app), host=host, port=port)


def _opening_page(connection: Connection) -> str:
    views = {one.experiment_id: one.tags[VIEW_TAG] for one in connection.experiments() if VIEW_TAG in one.tags}
    as_script = json.dumps(views).replace("<", "\\u003c")  # so that no text in a tag can end the script
    return Path(__file__).with_name("open_table.html").read_text("utf-8").replace("SAVED_VIEWS", as_script)


if __name__ == "__main__":
    serve(output_dir=Path(sys.argv[1]), host=sys.argv[2], port=int(sys.argv[3]))
