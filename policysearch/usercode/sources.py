"""The files that a user's own code depends on: its modules, and the data and scripts that it names or reads."""

import ast
import glob
import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from policysearch.digest import captured_digest, file_digest, is_installed, texts_in

NOT_INPUTS = re.compile(r"^/(proc|sys|dev|etc|usr|bin)/|/(\.cache|\.config|\.git|__pycache__)/|\.(pyc|nbi|nbc)$")
SCRIPTS = (".r", ".py", ".sh", ".bat", ".jl", ".m", ".nlogo", ".txt", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")
MOST_SCANNED = 200_000  # bytes of a script that is searched for the names of further files
MOST_FILES = 5000  # of one folder or pattern
PLACEHOLDER = r"\{[^{}]*\}|%[\d.]*[sdfg]"


class Sources:
    """What the results of some of the user's code can depend on, apart from its arguments.

    A file counts if the code imports it, reads it while watched, or names it: in full, by its folder, or by a pattern
    such as f"rates_{year}.csv". So does a file that such a script names in turn. What the code writes does not count.
    """

    def __init__(self, *code: Any, settings: object = None) -> None:
        self.content = captured_digest(code)  # before a first call fills any caches
        self.modules = {name: path for target in code for name, path in code_files(target).items()}
        self.roots = list(dict.fromkeys(path.parents[name.count("/")] for name, path in self.modules.items()))
        self._texts = texts_in(code, settings).union(*(_texts_of(path) for path in self.modules.values()))
        self._read, self._written = set[Path](), set[Path]()
        for read, written in (at_import.get(path, ((), ())) for path in self.modules.values()):
            self._read.update(read)
            self._written.update(written)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note which files are opened meanwhile, and which change, as when another program writes them."""
        before = {path: _stamp(path) for path in self._data()}
        with noting_files() as (read, written):
            yield
        self._read |= read
        self._written |= written | {path for path, stamp in before.items() if _stamp(path) != stamp}

    def files(self) -> list[Path]:
        return list(dict.fromkeys([*self.modules.values(), *sorted(self._data())]))

    def definition(self) -> tuple[object, ...]:
        """The same wherever the files lie. A script that is being run counts only by the code that is used."""
        script = getattr(sys.modules["__main__"], "__file__", None)
        files = [path for path in self.files() if not script or path != Path(script).absolute()]
        return self.content, sorted((path.name, file_digest(path)) for path in files)

    def _data(self) -> set[Path]:
        places = list(dict.fromkeys([*self.roots, Path.cwd()]))
        found, texts = set(self._read), self._texts.union(*map(_texts_of, self._read))
        seen: set[str] = set()
        while texts := texts - seen:
            seen |= texts
            new = {path for text in texts for path in _named_by(text, places)} - found
            found |= new
            texts = set[str]().union(*map(_texts_of, new))
        return {path for path in found - self._written if is_input(path)}


def is_input(path: Path) -> bool:
    """Whether a file is the user's, and is not where this process prints to."""
    if not os.path.isfile(path) or is_installed(path) or NOT_INPUTS.search(path.as_posix()):  # noqa: PTH113
        return False
    with suppress(OSError):
        return not any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return True


def _stamp(path: Path) -> object:
    with suppress(OSError):
        return path.stat().st_mtime_ns, path.stat().st_size
    return None


def _texts_of(script: Path) -> set[str]:
    """The strings in a Python module, or the words of another script that could be names of files."""
    main = getattr(sys.modules["__main__"], "__file__", None)
    if script.suffix.lower() not in SCRIPTS or not is_input(script) or (main and script == Path(main).absolute()):
        return set()
    with script.open("rb") as file:
        source = file.read(MOST_SCANNED)
    if script.suffix == ".py":
        with suppress(SyntaxError, ValueError):
            return set(_strings(ast.parse(source)))
    pairs = re.findall(
        r"""["']([^"'\n]*\.[A-Za-z]\w*)["']|([\w./\\-]+\.[A-Za-z]\w*)""", source.decode(errors="replace")
    )
    return {text for quoted, bare in pairs for text in (quoted or bare, str(script.parent / (quoted or bare)))}


def _strings(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.JoinedStr):
        yield "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):  # a docstring
        for child in ast.iter_child_nodes(node):
            yield from _strings(child)


def _named_by(text: str, places: Iterable[Path]) -> Iterator[Path]:
    """The files that a string could stand for, as a path, a folder, a pattern, an ending or part of a command."""
    if len(text) > 500 or "\0" in text:
        return
    words = [word for word in re.split(r"[\s'\"=?]+|^\w{2,}:(?:///)?", text) if "." in word]
    for name in dict.fromkeys([text, *words]):
        pattern = re.sub(PLACEHOLDER, "*", re.sub(r"^(?=\.\w+$)", "*", name))
        is_pattern = "*" in pattern and re.search(r"\.[A-Za-z]\w*$", pattern) is not None
        for place in places:
            path = Path(os.path.normpath(place / os.path.expanduser(pattern if is_pattern else name)))  # noqa: PTH111
            if is_pattern:
                matches = glob.glob(glob.escape(str(path)).replace("[*]", "*"))  # noqa: PTH207
                yield from map(Path, sorted(matches)[:MOST_FILES])
            elif os.path.isfile(path):  # noqa: PTH113
                yield path
            elif place in path.parents and os.path.isdir(path):  # noqa: PTH112
                yield from _files_under(path)


def _files_under(folder: Path) -> list[Path]:
    files: list[Path] = []
    for place, inner, names in os.walk(folder):
        if len(files) > MOST_FILES or _is_output(Path(place)) or "pyvenv.cfg" in names:
            inner.clear()
        else:
            inner.sort()
            files += [Path(place) / name for name in sorted(names) if not name.startswith(".")]
    return files


def _is_output(folder: Path) -> bool:
    """Whether it is an output_dir."""
    return any((folder / part).exists() for part in ("cache/unfinished", "sweeps", "mlflow.db"))


Opened = tuple[set[Path], set[Path]]  # the files that were read, and those that were written
at_import: dict[Path, Opened] = {}  # by a module's file
_watchers: list[Opened] = []


@contextmanager
def noting_files() -> Iterator[Opened]:
    """The files that Python opens meanwhile. It cannot see those that compiled libraries and other programs open."""
    _listen()
    _watchers.append(opened := (set[Path](), set[Path]()))
    try:
        yield opened
    finally:
        _watchers.pop()


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event in ("open", "sqlite3.connect") and isinstance(arguments[0], str | Path):
            writing = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            for opened in _watchers:
                opened[writing].add(Path(os.path.abspath(arguments[0])))  # noqa: PTH100

    sys.addaudithook(note)


def code_files(target: Any) -> dict[str, Path]:
    """The user's own files that define `target`, and those beside them that they import, by their path from there."""
    module = inspect.getmodule(getattr(target, "func", target))  # that of a partial's function
    if module is None or not is_input(Path(file := getattr(module, "__file__", None) or "")):
        return {}
    root = Path(file).absolute().parents[module.__name__.count(".") + (Path(file).stem == "__init__")]
    found = [Path(file).absolute()]
    for path in found:
        for name in _imports(path, path.relative_to(root).parts[:-1]):
            for depth in range(1, len(name) + 1):
                place = root.joinpath(*name[:depth])
                found += [
                    f for f in (place.with_suffix(".py"), place / "__init__.py") if is_input(f) and f not in found
                ]
    return {path.relative_to(root).as_posix(): path for path in found}


def _imports(file: Path, package: tuple[str, ...]) -> Iterator[list[str]]:
    yield list(package)
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            yield from ([*base, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names)
