import sys

import pytest

from policysearch.usercode.loading import forget_users_modules


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    """An empty folder for the user's files, whose modules are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    yield tmp_path
    forget_users_modules()
