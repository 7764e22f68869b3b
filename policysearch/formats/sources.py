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
from policysearch.formats.matlab import read_matlab
from policysearch.formats.npz import read_numpy
from policysearch.formats.r import read_r
from policysearch.formats.raw_array import NUMPY_LAYOUTS, TOOLBOX_LAYOUTS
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
UNSUPPORTED = (".pkl", ".pickle", ".xls", ".ods", ".json", ".h5", ".parquet")


@dataclass
class Source:
    """A file's variables or sheets, by name. Those inside a struct or a list are named like `mdp.P`."""

    path: Path
    variables: dict[str, Any]
    account: Account
    chosen: str | None = None  # the one that the user named
    used: set[str] = field(default_factory=set)  # shared by all sources of one file

    @classmethod
    def open(cls, setting: str | Path, account: Account, opened: dict[Path, "Source"]) -> "Source":
        """Read the file that a setting, `FILE` or `FILE:NAME`, points to.

        Args:
            opened: the files that have been read, so that none is read twice. This one is added.
        """
        path, chosen = split_setting(setting)
        file = existing_file(path)
        if file.suffix.lower() in UNSUPPORTED:
            raise PolicySearchError(f"{file.suffix} files are not read; use CSV, .xlsx or {', '.join(READERS)}.")
        if file not in opened:
            read = READERS.get(file.suffix.lower())
            content = read(file) if read else read_grids(file, account)
            opened[file] = cls(file, dict(_flatten(content, file, account)), account)
        source = opened[file]
        if chosen is None:
            return source
        names = [name for name in source.variables if chosen in (name, name.partition(".")[2])]
        names.sort(key=lambda name: name != chosen)  # P is the variable of that very name, before any model.P
        if not names:
            raise PolicySearchError(f"{file} has nothing called {chosen!r}. {suggest(chosen, source.variables)}")
        return replace(source, chosen=names[0])

    def take(self, name: str) -> Any:
        """The value of a variable, which from now on counts as used."""
        self.used.add(name)
        return self.variables[name]

    def grid(self, name: str) -> Table | None:
        """A sheet or a data frame as a grid of cells, or None for any other variable."""
        value = self.variables[name]
        if isinstance(value, pd.DataFrame):
            return Table.of(value, self.path, self.account)
        return value if isinstance(value, Table) else None

    def unused(self) -> list[str]:
        """The variables that were not taken, nor any part of them. An unused struct stands for all that it holds."""
        partly_used = {""}  # the top of the file
        for name in self.used:
            partly_used.update(_dotted_prefixes(name))
        partly_used -= self.used
        touched = self.used | partly_used
        return [name for name in self.variables if name not in touched and self.parent(name) in partly_used]

    def parent(self, name: str) -> str:
        """The struct or list that holds a variable, or "" at the top. In R, a name may have dots of its own."""
        for prefix in reversed(_dotted_prefixes(name)):
            if isinstance(self.variables.get(prefix), dict):
                return prefix
        return ""

    def own_name(self, name: str) -> str:
        """A variable's name without its parent's: `P` for `mdp.P`."""
        return name.removeprefix(f"{self.parent(name)}.")

    def structs(self, field: str) -> list["Struct"]:
        """The structs or lists that have this field, the top of the file among them.

        If the user named a variable, it must be the struct or that field.
        """
        names = [name for name in self.variables if self.own_name(name) == field]
        if self.chosen:
            names = [name for name in names if self.chosen in (name, self.parent(name))]
        return [Struct(self, self.parent(name)) for name in names]

    def kind(self, name: str) -> str:
        """What to call a variable in a message."""
        return "sheet" if isinstance(self.variables[name], Table) else "variable"

    @property
    def layouts(self) -> tuple[str, ...]:
        """The layouts that are usual for an array with three axes in this file's format."""
        return NUMPY_LAYOUTS if READERS.get(self.path.suffix.lower()) is read_numpy else TOOLBOX_LAYOUTS

    def where(self, suits: Callable[[Any], bool]) -> list[str]:
        """The names of the variables whose values pass a test."""
        return [name for name, value in self.variables.items() if suits(value)]

    def called(self, aliases: Sequence[str], suits: Callable[[Any], bool] = lambda _: True) -> list[str]:
        """The variables that go by one of `aliases`, given as column keys, and whose values pass the test `suits`."""
        named = [name for name in self.variables if column_key(self.own_name(name)) in aliases]
        return [name for name in named if suits(self.variables[name])]

    def pick(self, what: str, *candidates: list[str]) -> str:
        """The variable that the user named, or else the only one in the first list that has any.

        Args:
            what: the setting that the variable is for, such as "rewards".
            candidates: lists of variables' names, the likeliest list first.
        """
        if self.chosen:
            return self.chosen
        names = next((names for names in candidates if names), [])
        if len(names) == 1:
            return names[0]
        shown = names or list(self.variables)
        held = ", ".join(shown[:12]) or "nothing"
        alternative = ", or one for each action in [brackets]" if what == "transitions" else ""
        raise PolicySearchError(
            f"It is not clear which are the {what} in {self.path}, which holds {held}; name one with "
            f"problem.{what}={self.path.name}:NAME{alternative}."
        )


@dataclass
class Struct:
    """The fields of one struct or list in a file."""

    source: Source
    name: str  # "" for the top of the file

    def full_name(self, field: str) -> str:
        return f"{self.name}.{field}" if self.name else field

    def __contains__(self, field: str) -> bool:
        return self.full_name(field) in self.source.variables

    def peek(self, field: str) -> Any:
        """A field's value, or None if it is absent. It does not count as used."""
        return self.source.variables.get(self.full_name(field))

    def take(self, field: str) -> Any:
        """A field's value, which from now on counts as used."""
        return self.source.take(self.full_name(field))


def read_grid(setting: str | Path, columns: Columns, account: Account) -> Table:
    """The one sheet or data frame of a file that has the most of these columns, or the one that `FILE:NAME` names."""
    source = Source.open(setting, account, opened={})
    grids = {}
    for name in [source.chosen] if source.chosen else source.variables:
        grid = source.grid(name)
        if grid is not None:
            grids[name] = grid
    if not grids:
        raise PolicySearchError(f"{source.path} holds no table; save one as CSV or .xlsx.")
    counts = {name: len(columns_in(grid, columns)) for name, grid in grids.items()}
    most = max(counts.values())
    best, *tied = (name for name in grids if counts[name] == most)
    if tied and most > 0:
        raise PolicySearchError(
            f"In {source.path}, both {best!r} and {tied[0]!r} could be the table; join them, or name one, as in "
            f"{source.path.name}:{best}."
        )
    source.take(best)
    for name in source.unused():
        account.leave(source.path, f"{source.kind(name)} {name!r}")
    return grids[best]


def split_setting(setting: str | Path) -> tuple[Path, str | None]:
    """The file, and the name after a colon if there is one. A file that exists may have a colon in its own name."""
    whole = Path(str(setting)).expanduser()
    path, _, name = str(setting).rpartition(":")
    if Path(path).suffix and not os.path.isfile(whole):  # noqa: PTH113
        return Path(path).expanduser(), name
    return whole, None


def matching_files(setting: str | Path) -> list[str]:
    """The files that a pattern with * matches, with 2 before 10. A setting with no * matches none."""
    pattern = glob.escape(os.path.expanduser(setting)).replace("[*]", "*")  # noqa: PTH111
    if "*" not in pattern:
        return []
    return sorted(glob.glob(pattern), key=_with_padded_numbers)  # noqa: PTH207


def _with_padded_numbers(text: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), text)


def distinguishing_parts(settings: Sequence[str | Path]) -> list[str]:
    """The part of each file's or variable's name that tells it from the others. If names repeat, their positions.

    >>> distinguishing_parts(["P_wait.csv", "P_cut.csv"])
    ['wait', 'cut']
    >>> distinguishing_parts(["a.mat:P1", "a.mat:P2"])
    ['1', '2']
    """
    names = [name or path.stem for path, name in map(split_setting, settings)]
    if len(set(names)) < len(names):
        return [str(position) for position in range(len(names))]
    # A token is a number, a word, or any other single character.
    tokenised = [re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+|.", name) for name in names]
    for end in (0, -1):
        while all(len(tokens) > 1 and tokens[end] == tokenised[0][end] for tokens in tokenised):
            for tokens in tokenised:
                tokens.pop(end)
    return ["".join(tokens) for tokens in tokenised]


def _dotted_prefixes(name: str) -> list[str]:
    """For "a.b.c", the prefixes "a" and "a.b"."""
    return [name[:i] for i, character in enumerate(name) if character == "." and i > 0]


def _flatten(variables: Mapping[str, Any], file: Path, account: Account, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each variable that is not ignored, with its dotted name. A struct is followed by all that it holds."""
    for name, value in variables.items():
        dotted = prefix + name
        # Ask about both names, since asking records that the file has them.
        ignored_by_name = account.ignores(name)
        ignored_by_dotted_name = account.ignores(dotted)
        if ignored_by_name or ignored_by_dotted_name:
            account.leave(file, repr(dotted))
        elif isinstance(value, dict):
            inner = dict(_flatten(value, file, account, prefix=f"{dotted}."))
            fields = {key: inner[f"{dotted}.{key}"] for key in value if f"{dotted}.{key}" in inner}
            yield dotted, fields
            yield from inner.items()
        else:
            yield dotted, value
