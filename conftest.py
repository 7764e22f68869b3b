"""What the docstrings' examples start with: NumPy as `np`, the package as `ps`, and an empty folder."""

import numpy as np
import pytest

import policysearch as ps


@pytest.fixture(autouse=True)
def _examples(request: pytest.FixtureRequest, doctest_namespace: dict[str, object]) -> None:
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(np=np, ps=ps)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
