"""Noting which files Python opens while the user's code runs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple


class OpenedFiles(NamedTuple):
    read: set[Path]
    written: set[Path]


opened_at_import: dict[Path, OpenedFiles] = {}  # by the file of each of the user's modules
_watchers: list[OpenedFiles] = []


@contextmanager
def noting_files() -> Iterator[OpenedFiles]:
    """Gather the files that Python opens meanwhile. Those that compiled libraries or other programs open are missed."""
    _install_hook()
    opened = OpenedFiles(read=set(), written=set())
    _watchers.append(opened)
    try:
        yield opened
    finally:
        _watchers.pop()


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so it is added once, and does nothing while no one watches."""
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watchers or event not in ("open", "sqlite3.connect") or not isinstance(arguments[0], str | Path):
        return
    path = Path(os.path.abspath(arguments[0]))  # noqa: PTH100
    is_writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)  # its arguments: path, mode, flags
    for opened in _watchers:
        if is_writing:
            opened.written.add(path)
        else:
            opened.read.add(path)
