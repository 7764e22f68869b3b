"""Users' own Python code: finding it by name, telling when it has changed, and saying what went wrong in it."""

import ast
import importlib
import inspect
import os
import pkgutil
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from policysearch.core.errors import PolicySearchError
from policysearch.core.problem import digest

INSTALLED = [Path(__file__).parents[1], *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib"))]
NOT_INPUTS = re.compile(r"^/(proc|sys|dev|etc|usr/share|usr/lib)/|/\.(cache|config)/|\.(pyc|nbi|nbc)$")
_imported: set[str] = set()
_reads: list[set[Path]] = []


def resolve(name: object, setting: str) -> Any:
    """What `module.name` stands for."""
    own, known, caching = not str(name).startswith("policysearch."), set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = own or caching  # cached code misses an edit in the same second
    try:
        return pkgutil.resolve_name(str(name))
    except Exception as error:
        raise PolicySearchError(
            f"Cannot import {name} ({explain_exception(error)}); set {setting} to MODULE.NAME, with MODULE.py in this "
            "folder or that of --config-dir."
        ) from error
    finally:
        sys.dont_write_bytecode = caching
        _imported.update(
            x for x in set(sys.modules) - known if is_users(getattr(sys.modules[x], "__file__", None) or "")
        )


def forget_users_modules() -> None:
    """So that the next `resolve` runs their files as they are now."""
    while _imported:
        sys.modules.pop(_imported.pop(), None)
    importlib.invalidate_caches()


@contextmanager
def noting_reads() -> Iterator[set[Path]]:
    """The user's own files that are opened for reading meanwhile."""
    _listen()
    _reads.append(read := set[Path]())
    try:
        yield read
    finally:
        _reads.pop()
    read -= {file for file in read if not is_users(file) or NOT_INPUTS.search(file.as_posix())}


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            _reads
            and event == "open"
            and isinstance(arguments[0], str | Path)
            and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            _reads[-1].add(Path(arguments[0]).absolute())

    sys.addaudithook(note)


def is_users(file: str | Path) -> bool:
    path = Path(file)
    return path.is_file() and "site-packages" not in path.parts and not any(map(path.is_relative_to, INSTALLED))


def explain_exception(error: BaseException) -> str:
    """In one line, with the last place in the user's own code that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    place = next(
        (f", at {Path(f.filename).name} line {f.lineno}" for f in reversed(frames) if is_users(f.filename)), ""
    )
    return f"{type(error).__name__}: {' '.join(str(error).split())}{place}"


def code_files(target: Any) -> dict[str, Path]:
    """The user's own files that define `target`, and those beside them that they import, by their path from there."""
    module = inspect.getmodule(target)
    if module is None or not is_users(file := getattr(module, "__file__", None) or ""):
        return {}
    root = Path(file).absolute().parents[module.__name__.count(".") + (Path(file).stem == "__init__")]
    found = [Path(file).absolute()]
    for path in found:
        for name in _imports(path, path.relative_to(root).parts[:-1]):
            for depth in range(1, len(name) + 1):
                place = root.joinpath(*name[:depth])
                found += [
                    f for f in (place.with_suffix(".py"), place / "__init__.py") if f.is_file() and f not in found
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


def code_digest(target: Any) -> str:
    """It changes with the files of `target`, or where it has none, as in a notebook, with its own compiled code."""
    files = {name: path.read_bytes() for name, path in code_files(target).items()}
    code = getattr(getattr(target, "step", target), "__code__", None)
    return digest(getattr(target, "__qualname__", None), files or (code and (code.co_code, code.co_consts)))
