"""MATLAB's .mat files."""

from pathlib import Path
from typing import Any

from scipy.io import loadmat

from policysearch.problems.files.tables import parsing


def read_matlab(path: Path) -> dict[str, Any]:
    with parsing(path, "a MATLAB file"):
        return {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
