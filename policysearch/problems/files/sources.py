"""What a setting such as `model.mat`, `model.mat:P` or `P_*.csv` points to."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from policysearch.core.errors import PolicySearchError, suggest
from policysearch.problems.files.matlab import read_matlab
from policysearch.problems.files.npz import read_numpy
from policysearch.problems.files.r import read_r
from policysearch.problems.files.reading import existing_file
from policysearch.problems.files.tables import read_grids
from policysearch.problems.labels import column_key
from policysearch.problems.layouts import NUMPY_LAYOUTS, TOOLBOX_LAYOUTS

READERS = {
    ".mat": read_matlab,
    ".rds": read_r,
    ".rdata": read_r,
    ".rda": read_r,
    ".npy": read_numpy,
    ".npz": read_numpy,
}
UNREAD = (".pkl", ".pickle", ".xls", ".ods", ".json", ".h5", ".parquet")


@dataclass
class Source:
    """A file's variables or sheets, by name. Those inside a struct or a list are named like `mdp.P`."""

    path: Path
    variables: dict[str, Any]
    chosen: str | None  # the one that the user named

    @classmethod
    def open(cls, setting: str | Path, opened: dict[Path, dict[str, Any]]) -> "Source":
        """`opened` holds the files that have been read, so that none is read twice."""
        path, chosen = split_setting(setting)
        file = existing_file(path)
        if file.suffix.lower() in UNREAD:
            raise PolicySearchError(f"{file.suffix} files are not read; use CSV, .xlsx or {', '.join(READERS)}.")
        if file not in opened:
            opened[file] = dict(_walk(READERS.get(file.suffix.lower(), read_grids)(file)))
        source = cls(file, opened[file], None)
        if chosen is not None:
            names = [n for n in source.variables if chosen in (n, n.partition(".")[2])]
            if not names:
                raise PolicySearchError(f"{file} has nothing called {chosen!r}. {suggest(chosen, source.variables)}")
            source.chosen = names[0]
        return source

    @property
    def layouts(self) -> tuple[str, ...]:
        return NUMPY_LAYOUTS if READERS.get(self.path.suffix.lower()) is read_numpy else TOOLBOX_LAYOUTS

    def called(self, aliases: Sequence[str], suits: Callable[[Any], bool] = lambda _: True) -> list[str]:
        """The variables that go by one of these names, and could be what is looked for."""
        return [
            n for n, value in self.variables.items() if column_key(n.rpartition(".")[2]) in aliases and suits(value)
        ]

    def pick(self, what: str, *candidates: list[str]) -> str:
        """The variable that the user named, or else the only one in the first list that has any."""
        names = [self.chosen] if self.chosen else next(filter(None, candidates), [])
        if len(names) == 1:
            return names[0]
        held = ", ".join((names or list(self.variables))[:12]) or "nothing"
        listed = ", or one for each action in [brackets]" if what == "transitions" else ""
        raise PolicySearchError(
            f"It is not clear which are the {what} in {self.path}, which holds {held}; name one with "
            f"problem.{what}={self.path.name}:NAME{listed}."
        )


def split_setting(setting: str | Path) -> tuple[Path, str | None]:
    """The file, and the name after a colon if there is one."""
    whole, (path, _, name) = Path(str(setting)).expanduser(), str(setting).rpartition(":")
    return (Path(path).expanduser(), name) if Path(path).suffix and not os.path.isfile(whole) else (whole, None)  # noqa: PTH113


def matching_files(setting: str | Path) -> list[str]:
    """The files that a pattern with * matches, with 2 before 10."""
    pattern = glob.escape(os.path.expanduser(setting)).replace("[*]", "*")  # noqa: PTH111
    files = glob.glob(pattern) if "*" in pattern else []  # noqa: PTH207
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file))


def distinguishing_parts(settings: Sequence[str | Path]) -> list[str]:
    """What tells these apart: wait and cut in P_wait.csv and P_cut.csv, and 1 and 2 in a.mat:P1 and a.mat:P2."""
    names = [name or path.stem for path, name in map(split_setting, settings)]
    words = [re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+|.", name) for name in names]
    for end in (0, -1):
        while all(len(parts) > 1 and parts[end] == words[0][end] for parts in words):
            for parts in words:
                parts.pop(end)
    return ["".join(parts) for parts in words] if len(set(names)) == len(names) else list(map(str, range(len(names))))


def _walk(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        yield prefix + name, value
        if isinstance(value, dict):
            yield from _walk(value, f"{prefix}{name}.")
