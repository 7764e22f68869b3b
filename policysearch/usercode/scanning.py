"""Reading the user's scripts, without running them, for the modules that they import and the files that they name."""

import ast
import glob
import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from policysearch.digest import is_installed

NOT_INPUTS = re.compile(r"^/(proc|sys|dev|etc|usr|bin)/|/(\.cache|\.config|\.git|__pycache__)/|\.(pyc|nbi|nbc)$")
SCRIPTS = (
    *(".r", ".py", ".sh", ".bat", ".jl", ".m", ".nlogo", ".nlogox", ".nls"),
    *(".txt", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg"),
)
MOST_SCANNED = 200_000  # bytes of a script that is searched for the names of further files
MOST_FILES = 5000  # of one folder or pattern
LONGEST_NAME = 500  # a longer string is not tried as a path

FILE_NAME = re.compile(r"""["']([^"'\n]*\.[A-Za-z]\w*)["']|([\w./\\-]+\.[A-Za-z]\w*)""")  # in quotes, or bare
WORD_BREAK = re.compile(r"[\s'\"=?]+|^\w{2,}:(?:///)?")  # in a command or a URI
PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[\d.]*[sdfg]")  # such as {year} or %d
ONLY_A_SUFFIX = re.compile(r"\.\w+$")
HAS_A_SUFFIX = re.compile(r"\.[A-Za-z]\w*$")


def is_input(path: Path) -> bool:
    """Whether a file is the user's, and is not where this process prints to."""
    if not os.path.isfile(path) or is_installed(path) or NOT_INPUTS.search(path.as_posix()):  # noqa: PTH113
        return False
    with suppress(OSError):
        return not any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return True


def main_script() -> Path | None:
    """The script that Python was started with, if any."""
    file = getattr(sys.modules["__main__"], "__file__", None)
    return Path(file).absolute() if file else None


def code_files(target: Any) -> dict[str, Path]:
    """The user's file that defines a function or class, and those of the user's that it imports, directly or not.

    The keys are their paths from the folder that they are imported from.
    """
    module = inspect.getmodule(getattr(target, "func", target))  # that of a partial's function
    file = Path(getattr(module, "__file__", None) or "")
    if module is None or not is_input(file):
        return {}
    depth = module.__name__.count(".")
    if file.stem == "__init__":
        depth += 1
    return with_imports(file.absolute(), root=file.absolute().parents[depth])


def with_imports(file: Path, root: Path) -> dict[str, Path]:
    """A Python file and the user's that it imports from the folder `root`, by their paths from there."""
    found = [file]
    for path in found:  # which grows as imports are found
        package = path.relative_to(root).parts[:-1]
        for name in _imported_names(path, package):
            found += [other for other in _module_files(root, name) if is_input(other) and other not in found]
    return {path.relative_to(root).as_posix(): path for path in found}


def _imported_names(file: Path, package: tuple[str, ...]) -> Iterator[list[str]]:
    """The absolute names that a module imports, its own package first. Each is split at its dots."""
    yield list(package)
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # a script for another Python, whose run will say so if it is at fault
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name.split(".")
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            for alias in node.names:
                yield [*base, *module, alias.name]


def _module_files(root: Path, name: list[str]) -> Iterator[Path]:
    """The files that importing a name could run, those of its parent packages included."""
    for depth in range(1, len(name) + 1):
        stem = root.joinpath(*name[:depth])
        yield stem.with_suffix(".py")
        yield stem / "__init__.py"


def strings_in_files(files: Iterable[Path]) -> set[str]:
    """The strings in Python modules, and the words of other scripts that could be names of files."""
    strings: set[str] = set()
    for file in files:
        if is_input(file) and file != main_script() and _is_script(file):
            strings |= _strings_in_script(file)
    return strings


def _is_script(file: Path) -> bool:
    if file.suffix:
        return file.suffix.lower() in SCRIPTS
    with file.open("rb") as content:
        return content.read(2) == b"#!"


def _strings_in_script(script: Path) -> set[str]:
    with script.open("rb") as file:
        source = file.read(MOST_SCANNED)
    if script.suffix == ".py":
        with suppress(SyntaxError, ValueError):
            return set(_string_literals(ast.parse(source)))
    names = {quoted or bare for quoted, bare in FILE_NAME.findall(source.decode(errors="replace"))}
    beside_the_script = {str(script.parent / name) for name in names}
    return names | beside_the_script


def _string_literals(node: ast.AST) -> Iterator[str]:
    """The strings in Python code, but for docstrings. An f-string has {} for each of its fields."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if isinstance(node, ast.JoinedStr):
        yield "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not is_docstring:
        for child in ast.iter_child_nodes(node):
            yield from _string_literals(child)


def files_named_by(text: str, folders: Iterable[Path]) -> Iterator[Path]:
    """The files that a string could stand for: as a path, a folder, a pattern, a suffix or part of a command.

    Args:
        folders: those that a relative path may start from.
    """
    if len(text) > LONGEST_NAME or "\0" in text:
        return
    words = [word for word in WORD_BREAK.split(text) if "." in word]
    for name in dict.fromkeys([text, *words]):
        pattern = _as_pattern(name)
        for folder in folders:
            path = Path(os.path.normpath(folder / os.path.expanduser(pattern or name)))  # noqa: PTH111
            if pattern:
                matches = glob.glob(glob.escape(str(path)).replace("[*]", "*"))  # noqa: PTH207
                yield from map(Path, sorted(matches)[:MOST_FILES])
            elif os.path.isfile(path):  # noqa: PTH113
                yield path
            elif folder in path.parents and os.path.isdir(path):  # noqa: PTH112
                yield from _files_under(path)


def _as_pattern(name: str) -> str | None:
    """A name that stands for many files as a glob: rates_{}.csv is rates_*.csv, and .csv is *.csv. Otherwise None."""
    if ONLY_A_SUFFIX.match(name):
        name = f"*{name}"
    pattern = PLACEHOLDER.sub("*", name)
    return pattern if "*" in pattern and HAS_A_SUFFIX.search(pattern) else None


def _files_under(folder: Path) -> list[Path]:
    """A folder's files at any depth, less hidden ones, output folders and virtual environments."""
    files: list[Path] = []
    for parent, subfolders, names in os.walk(folder):
        if len(files) > MOST_FILES or _is_output_dir(Path(parent)) or "pyvenv.cfg" in names:
            subfolders.clear()
        else:
            subfolders.sort()
            files += [Path(parent) / name for name in sorted(names) if not name.startswith(".")]
    return files


def _is_output_dir(folder: Path) -> bool:
    return any((folder / part).exists() for part in ("cache/unfinished", "sweeps", "mlflow.db"))
