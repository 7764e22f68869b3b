"""The files that a user's own code depends on: its modules, and the data and scripts that it names or reads."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from policysearch.digest import captured_digest, file_digest, texts_in
from policysearch.usercode.scanning import (
    code_files,
    files_named_by,
    is_input,
    main_script,
    strings_in_files,
    with_imports,
)
from policysearch.usercode.scripts import Script
from policysearch.usercode.watching import noting_files, opened_at_import


class Sources:
    """What the results of some of the user's code can depend on, apart from its arguments.

    A file counts if the code imports it, reads it while watched, or names it: in full, by its folder, or by a pattern
    such as f"rates_{year}.csv". So does a file that such a script names in turn. What the code writes does not count.

    Args:
        code: the user's functions, classes or objects, or scripts.
        settings: what the code is given, whose strings may name files too.
    """

    def __init__(self, *code: Any, settings: object = None) -> None:
        objects = [part for part in code if not isinstance(part, Script)]
        self.content = captured_digest(objects)  # before a first call fills any caches
        self.modules: dict[str, Path] = {}  # by their path from the folder that they are imported from
        for target in code:
            self.modules |= _script_files(target) if isinstance(target, Script) else code_files(target)
        import_folders = [path.parents[name.count("/")] for name, path in self.modules.items()]
        self.roots = list(dict.fromkeys(import_folders))
        self._strings = texts_in(objects, settings) | strings_in_files(self.modules.values())
        self._read: set[Path] = set()
        self._written: set[Path] = set()
        for path in self.modules.values():
            if path in opened_at_import:
                self._read |= opened_at_import[path].read
                self._written |= opened_at_import[path].written

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note which files are opened meanwhile, and which change, as when another program writes them."""
        before = {path: time_and_size(path) for path in self._data_files()}
        with noting_files() as opened:
            yield
        changed = {path for path, stamp in before.items() if time_and_size(path) != stamp}
        self._read |= opened.read
        self._written |= opened.written | changed

    def files(self) -> list[Path]:
        """The modules, and then the data."""
        return list(dict.fromkeys([*self.modules.values(), *sorted(self._data_files())]))

    def hashes(self) -> dict[Path, str]:
        """Of the files. The script that is being run counts only by the code that is used, and not as a file."""
        script = main_script()
        return {path: file_digest(path) for path in self.files() if path != script}

    def definition(self, hashes: Mapping[Path, str] | None = None) -> tuple[object, ...]:
        """The code and the `hashes` of its files, in a form that is the same wherever the files lie."""
        if hashes is None:
            hashes = self.hashes()
        return self.content, sorted((path.name, sha) for path, sha in hashes.items())

    def _data_files(self) -> set[Path]:
        """The files that were read or are named, and those that they name in turn."""
        folders = list(dict.fromkeys([*self.roots, Path.cwd()]))
        found = set(self._read)
        pending = self._strings | strings_in_files(self._read)
        tried: set[str] = set()
        while pending:
            named = {path for text in pending for path in files_named_by(text, folders)}
            tried |= pending
            pending = strings_in_files(named - found) - tried
            found |= named
        return {path for path in found - self._written if is_input(path)}


def _script_files(script: Script) -> dict[str, Path]:
    """A script, and if it is Python, the modules beside it that it imports."""
    root = script.root if script.path.is_relative_to(script.root) else script.path.parent
    paths = with_imports(script.path, script.path.parent).values() if script.path.suffix == ".py" else [script.path]
    return {path.relative_to(root).as_posix(): path for path in paths}


def time_and_size(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
