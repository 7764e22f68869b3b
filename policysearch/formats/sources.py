"""What a setting such as `model.mat`, `model.mat:P` or `P_*.csv` points to."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from policysearch.errors import PolicySearchError, suggest
from policysearch.formats.account import Account
from policysearch.formats.labels import column_key
from policysearch.formats.layouts import NUMPY_LAYOUTS, TOOLBOX_LAYOUTS
from policysearch.formats.matlab import read_matlab
from policysearch.formats.npz import read_numpy
from policysearch.formats.r import read_r
from policysearch.formats.reading import existing_file
from policysearch.formats.sheets import read_grids
from policysearch.formats.tables import Columns, Table, columns_in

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
    account: Account
    chosen: str | None = None  # the one that the user named
    used: set[str] = field(default_factory=set)

    @classmethod
    def open(cls, setting: str | Path, account: Account, opened: dict[Path, "Source"]) -> "Source":
        """`opened` holds the files that have been read, so that none is read twice."""
        path, chosen = split_setting(setting)
        file = existing_file(path)
        if file.suffix.lower() in UNREAD:
            raise PolicySearchError(f"{file.suffix} files are not read; use CSV, .xlsx or {', '.join(READERS)}.")
        if file not in opened:
            read = READERS.get(file.suffix.lower())
            content = read(file) if read else read_grids(file, account)
            opened[file] = cls(file, dict(_walk(content, file, account)), account)
        source = opened[file]
        if chosen is None:
            return source
        names = [name for name in source.variables if chosen in (name, name.partition(".")[2])]
        if not names:
            raise PolicySearchError(f"{file} has nothing called {chosen!r}. {suggest(chosen, source.variables)}")
        return replace(source, chosen=names[0])

    def take(self, name: str) -> Any:
        """A variable, which then counts as used. A data frame comes as it is."""
        self.used.add(name)
        return self.variables[name]

    def grid(self, name: str) -> Table | None:
        """A sheet or a data frame, as cells."""
        value = self.variables[name]
        if isinstance(value, pd.DataFrame):
            return Table.of(value, self.path, self.account)
        return value if isinstance(value, Table) else None

    def unused(self) -> list[str]:
        """The variables that were not taken, nor any part of them. A struct stands for all that it holds."""
        opened = {""} | {name[:i] for name in self.used for i, mark in enumerate(name) if mark == "."}
        opened -= self.used
        return [name for name in self.variables if name not in self.used | opened and self.parent(name) in opened]

    def parent(self, name: str) -> str:
        """The struct or list that holds a variable, or "" at the top."""
        outer = (name[:i] for i in range(len(name) - 1, 0, -1) if name[i] == ".")
        return next((part for part in outer if isinstance(self.variables.get(part), dict)), "")

    def own_name(self, name: str) -> str:
        return name.removeprefix(f"{self.parent(name)}.")

    def kind(self, name: str) -> str:
        return "sheet" if isinstance(self.variables[name], Table) else "variable"

    @property
    def layouts(self) -> tuple[str, ...]:
        return NUMPY_LAYOUTS if READERS.get(self.path.suffix.lower()) is read_numpy else TOOLBOX_LAYOUTS

    def called(self, aliases: Sequence[str], suits: Callable[[Any], bool] = lambda _: True) -> list[str]:
        """The variables that go by one of these names, and could be what is looked for."""
        return [n for n, value in self.variables.items() if column_key(self.own_name(n)) in aliases and suits(value)]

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


def read_grid(setting: str | Path, columns: Columns, account: Account) -> Table:
    """The one sheet or data frame of a file that has the most of these columns, or the one that `FILE:NAME` names."""
    source = Source.open(setting, account, {})
    names = [source.chosen] if source.chosen else source.variables
    grids = {name: grid for name in names if (grid := source.grid(name))}
    if not grids:
        raise PolicySearchError(f"{source.path} holds no table; save one as CSV or .xlsx.")
    counts = {name: len(columns_in(grid, columns)) for name, grid in grids.items()}
    best, *rivals = (name for name in grids if counts[name] == max(counts.values()))
    if rivals and counts[best]:
        raise PolicySearchError(
            f"In {source.path}, both {best!r} and {rivals[0]!r} could be the table; join them, or name one, as in "
            f"{source.path.name}:{best}."
        )
    source.take(best)
    for name in source.unused():
        account.leave(source.path, f"{source.kind(name)} {name!r}")
    return grids[best]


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


def _walk(variables: Mapping[str, Any], file: Path, account: Account, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if account.ignores(name) | account.ignores(prefix + name):
            account.leave(file, repr(prefix + name))
        elif isinstance(value, dict):
            inner = dict(_walk(value, file, account, f"{prefix}{name}."))
            yield prefix + name, {key: inner[path] for key in value if (path := f"{prefix}{name}.{key}") in inner}
            yield from inner.items()
        else:
            yield prefix + name, value
