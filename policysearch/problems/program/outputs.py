"""Telling the files that a program writes from those that it reads, by watching its folder while it runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from policysearch.formats.storage import read_json, write_json
from policysearch.usercode.scanning import is_input
from policysearch.usercode.sources import time_and_size

HEAD = 65_536  # bytes of a file, by which an addition is told from a new content


class Outputs:
    """A file is an output if the program made it, or changed it whenever it ran, and nothing has touched it since.

    One that was there before the first run has counted as an input. It goes on counting with the content that it had
    then, so that the model's identity stays what it was.

    Attributes:
        record: a file in which they are kept from one command to the next.
        overwritten: one that two runs in a row wrote anew, so that runs side by side would spoil each other.
        is_known: whether enough runs have been watched alone to tell if there is such a file.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record: Path | None = None
        self.overwritten: Path | None = None
        self.is_known = False
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        self._counted: dict[Path, str] = {}  # the hashes of the files in the latest identity
        self._made: set[Path] = set()
        self._always_changed: set[Path] | None = None
        self._heads: dict[Path, tuple[bytes, int]] | None = None  # and sizes, of what the first run changed

    def __contains__(self, path: object) -> bool:
        return isinstance(path, Path) and path in self._stamps and self._stamps[path] == time_and_size(path)

    def keep_in(self, record: Path) -> None:
        self.record = record
        with suppress(OSError, ValueError, TypeError):
            for name, ((time, size), counted) in read_json(record).items():
                self._stamps[Path(name)] = time, size
                if counted:
                    self._counted[Path(name)] = counted

    def as_counted(self, hashes: Mapping[Path, str]) -> dict[Path, str]:
        """The hashes of a model's files for its identity, in which each output is as it was before any run."""
        inputs = {path: sha for path, sha in hashes.items() if path not in self}
        self._counted = inputs | {path: sha for path, sha in self._counted.items() if path in hashes and path in self}
        return self._counted

    @contextmanager
    def watching(self, named: Callable[[], Iterable[Path]]) -> Iterator[None]:
        """Note what changes meanwhile among the `named` files and those that lie directly in the folder."""
        before = {path: time_and_size(path) for path in {*named(), *self.folder.iterdir()}}
        try:
            yield
        finally:
            after = {path: time_and_size(path) for path in {*named(), *self.folder.iterdir()}}
            changed = {path for path, stamp in after.items() if stamp != before.get(path) and is_input(path)}
            self._note(changed, made=changed - before.keys())
            if not self.is_known:
                self._look_for_overwriting(changed)

    def _note(self, changed: set[Path], made: set[Path]) -> None:
        """A run that failed before it wrote anything says nothing of what runs write."""
        if not changed:
            return
        self._made |= made
        self._always_changed = changed if self._always_changed is None else changed & self._always_changed
        self._stamps |= {path: time_and_size(path) for path in changed & (self._made | self._always_changed)}
        if self.record:
            self.record.parent.mkdir(parents=True, exist_ok=True)
            entries = {str(path): (stamp, self._counted.get(path)) for path, stamp in self._stamps.items() if stamp}
            write_json(entries, self.record)

    def _look_for_overwriting(self, changed: set[Path]) -> None:
        heads = {path: _head_and_size(path) for path in sorted(changed)}
        if self._heads is None and changed:
            self._heads = heads
            return
        self.is_known = True
        for path, (earlier, earlier_size) in (self._heads or {}).items():
            if path in heads and not (heads[path][1] > earlier_size and heads[path][0].startswith(earlier)):
                self.overwritten = path


def _head_and_size(path: Path) -> tuple[bytes, int]:
    with suppress(OSError), path.open("rb") as file:
        return file.read(HEAD), path.stat().st_size
    return b"", 0
