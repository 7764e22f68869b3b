import shutil
import sys
from pathlib import Path

import gymnasium
import pytest

from policysearch.usercode.loading import forget_users_modules

INPUTS = Path(__file__).parent / "inputs"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    yield
    forget_users_modules()
    gymnasium.registry.pop("Pond-v0", None)


@pytest.fixture
def given_files():
    """Copy one of the sets of inputs into the current folder."""
    return lambda name: shutil.copytree(INPUTS / name, ".", dirs_exist_ok=True)
