import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import policysearch as ps

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not SHARED.is_dir():
        pytest.skip("the published models are not in ../shared/data; their licences keep them out of the project")
    return SHARED


@pytest.fixture(scope="session")
def published_otter(data):
    folder = data / "sea_otter"
    return ps.from_files(
        folder / "SONA_P_500_sim.mat",
        folder / "SONA_R_500_sim.mat",
        discount=0.96,
        states=folder / "states.csv",
        actions=["introduce", "anti-poaching", "cull", "half and half"],
    )


@pytest.fixture(scope="session")
def published_reserve(data):
    folder = data / "reserve"
    return ps.from_files(folder / "P.mat", folder / "R.mat", discount=0.96, states=folder / "states.csv")


@pytest.fixture(scope="session")
def sea_otter():
    return ps.SeaOtter().build()


@pytest.fixture(autouse=True)
def no_tracking_server(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(autouse=True)
def unrendered(request, monkeypatch):
    """Figures are built, but rendering them would take a fifth of all the time. The mark `rendered` asks for it."""

    def save_blank(figure, file, **_):
        Path(file).touch() if isinstance(file, str | Path) else file.write(b"")

    if not request.node.get_closest_marker("rendered"):
        monkeypatch.setattr("policysearch.reports.style.StyledFigure.savefig", save_blank)
        for module in ("runs.folder", "reports.page"):
            monkeypatch.setattr(f"policysearch.{module}.fix_layout", lambda figure: None)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from policysearch.runs.tracking.local_store import STORE, ensure_store

    folder = tmp_path_factory.mktemp("store")
    (folder / "cache").mkdir()
    ensure_store(folder)
    return folder / STORE


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys, empty_store):
    """Run the command in this process, in an empty folder. Gives the exit status, the output and the errors."""
    from policysearch.cli.main import main

    def copy_store(output_dir):
        """Making one takes a second. The tests that start processes still do that."""
        if not (output_dir / empty_store.name).exists():
            shutil.copy(empty_store, output_dir)

    monkeypatch.setattr("policysearch.runs.tracking.connection.ensure_store", copy_store)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["policysearch"])

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run
