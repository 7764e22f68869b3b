"""Finding the user's scripts and programs, which are named by their files."""

import sys
from pathlib import Path
from typing import NamedTuple

from policysearch.errors import PolicySearchError


class RName(NamedTuple):
    """A function in an R script, which a setting names as FILE.R:FUNCTION."""

    script: Path
    function: str
    relative_path: str  # from the folder that it was found from

    def __str__(self) -> str:
        return f"{self.script.name}:{self.function}"


def is_r(code: object) -> bool:
    """Whether a setting that names code names an R script."""
    return isinstance(code, str) and any(part.lower().endswith(".r") for part in (code, code.rpartition(":")[0]))


def find_r(code: str, setting: str) -> RName:
    file, _, function = code.rpartition(":")
    if not file.lower().endswith(".r") or not function:
        raise PolicySearchError(f"{setting} is {code}; name the function too, as in {code.rstrip(':')}:step.")
    script = find_file(file)
    if script is None:
        raise PolicySearchError(f"There is no {file}, for {setting}; put it in this folder or that of --config-dir.")
    lies_below = not Path(file).expanduser().is_absolute() and ".." not in Path(file).parts
    return RName(script, function, Path(file).as_posix() if lies_below else script.name)


def find_file(name: str) -> Path | None:
    """A file in the working directory, or else where the user's modules are looked for."""
    path = Path(name).expanduser()
    candidates = (Path(folder, path).absolute() for folder in (".", *sys.path))
    return next((candidate for candidate in candidates if candidate.is_file()), None)
