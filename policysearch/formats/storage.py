"""Writing files so that none is ever half there, and so that users' text stays text."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the command line reads JSON before it needs pandas
    import pandas as pd

# Text that a spreadsheet would run: it starts with =, +, -, @, a tab or a return, and is no signed number.
FORMULA = re.compile(r"(?![+-]\d*\.?\d+([eE][+-]?\d+)?$)[=+\-@\t\r]")
PARTIAL = ".partial-"  # starts the name of a file that is still being written


def flush(path: Path) -> None:
    """Wait until the file's content is on the disk."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block raises nothing."""
    partial = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    try:
        yield partial
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Delete what a killed process left half written. No other process may be writing in the folder."""
    for path in folder.rglob(f"{PARTIAL}*"):
        path.unlink()


def write_json(content: Any, path: Path) -> None:
    """Write indented JSON in UTF-8, atomically. NaN and infinity are refused, since JSON has neither."""
    with atomically(path) as partial:
        partial.write_text(json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_arrays(path: Path) -> dict[str, Any] | None:
    """The arrays of a cache file, or None if it is missing or damaged, so that they are made again."""
    import numpy as np

    try:
        with path.open("rb") as file, np.load(file) as stored:
            return dict(stored)
    except Exception:
        return None


def write_csv(table: "pd.DataFrame", path: Path) -> None:
    """Write a table atomically. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    table = table.rename(columns=as_cell)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].astype("category").map(as_cell, na_action="ignore")
    with atomically(path) as partial:
        table.to_csv(partial, index=False, encoding="utf-8", lineterminator="\n")


def as_cell(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def read_csv(path: Path, text_columns: Iterable[str] | None = None) -> "pd.DataFrame":
    """The inverse of `write_csv`. The other columns than these are numbers; by default all are text."""
    import pandas as pd

    def as_text(cell: str) -> str:
        return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell

    table = pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns=as_text)
    for name in table:
        is_text = text_columns is None or name in text_columns
        table[name] = table[name].map(as_text) if is_text else pd.to_numeric(table[name])
    return table
