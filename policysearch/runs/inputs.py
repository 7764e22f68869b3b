"""The files that a run reads: finding them, keeping copies, and putting those back to repeat the run."""

import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path, PurePath
from typing import Any

import yaml

from policysearch import CONF
from policysearch.digest import file_digest
from policysearch.errors import PolicySearchError
from policysearch.formats.sources import matching_files, split_setting
from policysearch.policies.saved import FILE_NAME, SEARCHED
from policysearch.runs.config import Config, named_code
from policysearch.runs.stored import read_config, read_provenance
from policysearch.usercode.loading import forget_users_modules

KEPT, MOST_KEPT = "inputs", 5_000_000  # bytes of one file
DATA = (
    ".csv",
    ".tsv",
    ".txt",
    ".dat",
    ".json",
    ".yaml",
    ".yml",
    ".toml",
    ".xlsx",
    ".mat",
    ".npy",
    ".npz",
    ".parquet",
    ".h5",
    ".hdf5",
    ".nc",
    ".tif",
    ".asc",
    ".db",
    ".sqlite",
    ".sqlite3",
)


def named_files(node: Any) -> Iterator[Path]:
    """The files that any setting names, a saved run's policy among them."""
    if isinstance(node, Mapping | list):
        for child in node.values() if isinstance(node, Mapping) else node:
            yield from named_files(child)
    elif isinstance(node, str) and len(node) < 1000:
        for place, _ in map(split_setting, matching_files(node) or [node]):
            yield from (path for path in (place, place / FILE_NAME, place / SEARCHED) if os.path.isfile(path))  # noqa: PTH113


def hash_files(files: Iterable[Path]) -> dict[Path, str]:
    return {path: file_digest(path) for path in dict.fromkeys(Path(os.path.abspath(file)) for file in files)}  # noqa: PTH100


def changed_files(hashes: Mapping[Path, str]) -> list[Path]:
    return [path for path, sha in hashes.items() if not path.is_file() or file_digest(path) != sha]


def common_roots(directory: PurePath, folders: Iterable[PurePath]) -> dict[str, PurePath]:
    """The nearest folder that holds the working directory and all others on its drive, and each other drive.

    The keys are the places that stand for them among the kept inputs.
    """
    roots = {".": directory}
    for folder in folders:
        if folder.anchor != directory.anchor:
            roots["drive-" + re.sub(r"\W+", "-", folder.anchor).strip("-")] = type(folder)(folder.anchor)
        while folder.anchor == directory.anchor and not folder.is_relative_to(roots["."]):
            roots["."] = roots["."].parent
    return roots


def kept_name(path: PurePath, roots: Mapping[str, PurePath]) -> str | None:
    """Where a path lies among the kept inputs, if it is under one of the roots."""
    inside = (
        PurePath(place, path.relative_to(root).as_posix()) for place, root in roots.items() if path.is_relative_to(root)
    )
    return next((name.as_posix() for name in inside), None)


def keep_inputs(hashes: Mapping[Path, str], code_folders: list[Path], folder: Path) -> dict[str, Any]:
    """Copy the small ones into the run folder, as they lay around the working directory. Gives the provenance."""
    if not hashes:
        return {"inputs": {}}
    roots = common_roots(Path.cwd(), [*(path.parent for path in hashes), *code_folders])
    for path, sha in hashes.items():
        if (copy := path).stat().st_size <= MOST_KEPT:
            (copy := folder / KEPT / str(kept_name(path, roots))).parent.mkdir(parents=True, exist_ok=True)
            _copy(path, copy)
        if file_digest(copy) != sha:
            raise PolicySearchError(f"{path} changed while the run was reading it; repeat the run.")
    return {
        "inputs": {kept_name(path, roots): sha for path, sha in hashes.items()},
        "input_root": str(roots["."]),
        "other_drives": {place: str(root) for place, root in roots.items() if place != "."},
        "directory": kept_name(Path.cwd(), roots),
        "code_folders": [kept_name(place, roots) for place in code_folders],
    }


def _copy(source: Path, target: Path) -> None:
    """A script stays executable."""
    shutil.copyfile(source, target)
    if source.stat().st_mode & stat.S_IXUSR:
        target.chmod(target.stat().st_mode | stat.S_IXUSR)


@contextmanager
def as_it_ran(folder: Path, trust: bool) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Work in a copy of the run's surroundings. Gives its config for there, and what has changed since."""
    provenance, config = read_provenance(folder), read_config(folder)
    root, directory = Path(provenance.get("input_root", ".")), provenance.get("directory", ".")
    roots = {".": root} | {place: Path(drive) for place, drive in provenance.get("other_drives", {}).items()}
    code_folders, changes, unchanged = provenance.get("code_folders", []), [], set()
    if any(
        Path(name).anchor or ".." in Path(name).parts
        for name in (*provenance["inputs"], directory, *code_folders, *roots)
    ):
        raise PolicySearchError(f"{folder / 'provenance.json'} names a place outside its inputs; restore that file.")
    with tempfile.TemporaryDirectory() as scratch:
        mirror, path = Path(scratch), list(sys.path)
        for name, sha in provenance["inputs"].items():
            drive, _, rest = name.partition("/")
            original = roots[drive] / rest if drive in roots else root / name
            places = (original, Path(os.path.relpath(name, directory)).absolute(), Path(Path(name).name).absolute())
            found = [place for place in places if place.is_file() and not place.is_relative_to(folder)]
            same, kept = [place for place in found if file_digest(place) == sha], folder / KEPT / name
            if not (source := kept if kept.is_file() else next(iter(same + found), None)):
                raise PolicySearchError(
                    f"{original} was too large to keep with the run; put it there or in this folder."
                )
            if source is kept and file_digest(kept) != sha:
                changes.append(f"The input {name} has been changed in the run folder.")
            elif same:
                unchanged.add(name)
            elif found:
                changes.append(
                    f"The input {found[0]} has changed" + ("; its kept copy was used." if source is kept else ".")
                )
            (mirror / name).parent.mkdir(parents=True, exist_ok=True)
            _copy(source, mirror / name)
        if not trust:
            _refuse_strange_code(config, provenance["inputs"], unchanged, folder)
        (mirror / directory).mkdir(parents=True, exist_ok=True)
        forget_users_modules()
        sys.path[:0] = [str(mirror / place) for place in code_folders]
        try:
            with chdir(mirror / directory):
                yield _moved(config, roots, mirror), changes
        finally:
            sys.path[:] = path
            forget_users_modules()


def _refuse_strange_code(config: Config, inputs: Iterable[str], unchanged: set[str], folder: Path) -> None:
    """A folder may come from anyone, so only built-in code is run unasked, and code that the user has too."""
    built_in = {yaml.load(path.read_bytes(), yaml.CSafeLoader).get("_target_") for path in CONF.glob("*/*.yaml")}
    code = {name for name in inputs if name.endswith((".py", ".pyc", ".so", ".pyd"))}
    scripts = {name for name in inputs if code and not name.lower().endswith(DATA)}  # which that code may start
    modules = {part for name in code for part in Path(name).with_suffix("").parts} - sys.stdlib_module_names
    strange = [
        name for name in named_code(config).values() if name not in built_in and name.split(".")[0] not in modules
    ]
    if strange := strange or sorted((code | scripts) - unchanged):
        raise PolicySearchError(
            f"{folder} would run {strange[0]}, which is not built in, and is changed or missing among your own files; "
            f"read its config.yaml and {KEPT}/, and add --trust if you trust them."
        )


def _moved(node: Any, roots: Mapping[str, PurePath], mirror: Path) -> Any:
    if isinstance(node, dict):
        return {key: _moved(child, roots, mirror) for key, child in node.items()}
    if isinstance(node, list):
        return [_moved(child, roots, mirror) for child in node]
    if isinstance(node, str) and (path := Path(os.path.expanduser(node))).is_absolute():  # noqa: PTH111
        return str(mirror / name) if (name := kept_name(path, roots)) else node
    return node
