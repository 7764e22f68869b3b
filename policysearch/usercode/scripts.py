"""Finding the user's scripts and programs, which are named by their files."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from policysearch.errors import PolicySearchError
from policysearch.usercode.scanning import is_input


class Script(NamedTuple):
    """A file of the user's.

    Attributes:
        root: the folder that it was found from, if its name `is_relative`, and otherwise its own.
    """

    path: Path
    root: Path
    is_relative: bool


class RName(NamedTuple):
    """A function in an R script, which a setting names as FILE.R:FUNCTION."""

    script: Script
    function: str

    def __str__(self) -> str:
        return f"{self.script.path.name}:{self.function}"


def is_r(code: object) -> bool:
    """Whether a setting that names code names an R script."""
    return isinstance(code, str) and any(part.lower().endswith(".r") for part in (code, code.rpartition(":")[0]))


def find_r(code: str, setting: str) -> RName:
    file, _, function = code.rpartition(":")
    if not file.lower().endswith(".r") or not function:
        raise PolicySearchError(f"{setting} is {code}; name the function too, as in {code.rstrip(':')}:step.")
    script = find_script(file)
    if script is None:
        raise PolicySearchError(f"There is no {file}, for {setting}; put it in this folder or that of --config-dir.")
    return RName(script, function)


def find_script(name: str) -> Script | None:
    """A file in the working directory, or else where the user's modules are looked for."""
    written = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    for folder in (".", *sys.path):
        root = Path(folder).absolute()
        path = Path(os.path.normpath(root / written))
        if is_input(path) and not (path.parent.parent / "pyvenv.cfg").exists():  # which is no script, but Python
            return Script(path, path.parent, False) if written.is_absolute() else Script(path, root, True)
    return None
