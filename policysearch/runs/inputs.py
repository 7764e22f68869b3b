"""The files that a run reads: finding them, keeping copies, and putting those back to repeat the run."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import yaml

from policysearch import CONF
from policysearch.core.code import forget_users_modules
from policysearch.core.errors import PolicySearchError
from policysearch.core.storage import read_json
from policysearch.problems.files.sources import matching_files, split_setting
from policysearch.runs.config import Config, named_code, read_config

KEPT, MOST_KEPT = "inputs", 5_000_000  # bytes of one file


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def named_files(node: Any) -> Iterator[Path]:
    """The files that any setting names, a saved run's policy among them."""
    if isinstance(node, Mapping | list):
        for child in node.values() if isinstance(node, Mapping) else node:
            yield from named_files(child)
    elif isinstance(node, str) and len(node) < 1000:
        for place, _ in map(split_setting, matching_files(node) or [node]):
            yield from (path for path in (place, place / "policy.json") if os.path.isfile(path))  # noqa: PTH113


def hash_files(files: Iterable[Path]) -> dict[Path, str]:
    return {path: sha256(path) for path in dict.fromkeys(Path(os.path.abspath(file)) for file in files)}  # noqa: PTH100


def keep_inputs(hashes: Mapping[Path, str], code_folders: Iterable[Path], folder: Path) -> dict[str, Any]:
    """Copy the small ones into the run folder, as they lay around the working directory. Gives the provenance."""
    if not hashes:
        return {"inputs": {}}
    root = Path(os.path.commonpath([Path.cwd(), *(path.parent for path in hashes), *(roots := list(code_folders))]))
    for path, sha in hashes.items():
        if (copy := path).stat().st_size <= MOST_KEPT:
            (copy := folder / KEPT / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        if sha256(copy) != sha:
            raise PolicySearchError(f"{path} changed while the run was reading it; repeat the run.")
    return {
        "inputs": {path.relative_to(root).as_posix(): sha for path, sha in hashes.items()},
        "input_root": str(root),
        "directory": Path.cwd().relative_to(root).as_posix(),
        "code_folders": [place.relative_to(root).as_posix() for place in roots],
    }


@contextmanager
def as_it_ran(folder: Path, trust: bool) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Work in a copy of the run's surroundings. Gives its config for there, and what has changed since."""
    provenance, config = read_json(folder / "provenance.json"), read_config(folder)
    root, directory = Path(provenance.get("input_root", ".")), provenance.get("directory", ".")
    code_folders, changes, unchanged = provenance.get("code_folders", []), [], set()
    if any(Path(name).anchor or ".." in Path(name).parts for name in (*provenance["inputs"], directory, *code_folders)):
        raise PolicySearchError(f"{folder / 'provenance.json'} names a place outside its inputs; restore that file.")
    with tempfile.TemporaryDirectory() as scratch:
        mirror, path = Path(scratch), list(sys.path)
        for name, sha in provenance["inputs"].items():
            places = (root / name, Path(os.path.relpath(name, directory)).absolute(), Path(Path(name).name).absolute())
            found = [place for place in places if place.is_file() and not place.is_relative_to(folder)]
            same, kept = [place for place in found if sha256(place) == sha], folder / KEPT / name
            if not (source := kept if kept.is_file() else next(iter(same + found), None)):
                raise PolicySearchError(
                    f"{root / name} was too large to keep with the run; put it there or in this folder."
                )
            if source is kept and sha256(kept) != sha:
                changes.append(f"The input {name} has been changed in the run folder.")
            elif same:
                unchanged.add(name)
            elif found:
                changes.append(
                    f"The input {found[0]} has changed" + ("; its kept copy was used." if source is kept else ".")
                )
            (mirror / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, mirror / name)
        if not trust:
            _refuse_strange_code(config, provenance["inputs"], unchanged, folder)
        (mirror / directory).mkdir(parents=True, exist_ok=True)
        forget_users_modules()
        sys.path[:0] = [str(mirror / place) for place in code_folders]
        try:
            with chdir(mirror / directory):
                yield _moved(config, root, mirror), changes
        finally:
            sys.path[:] = path
            forget_users_modules()


def _refuse_strange_code(config: Config, inputs: Iterable[str], unchanged: set[str], folder: Path) -> None:
    """A folder may come from anyone, so only built-in code is run unasked, and code that the user has too."""
    built_in = {yaml.load(path.read_bytes(), yaml.CSafeLoader).get("_target_") for path in CONF.glob("*/*.yaml")}
    code = {name for name in inputs if name.endswith((".py", ".pyc", ".so", ".pyd"))}
    modules = {part for name in code for part in Path(name).with_suffix("").parts} - sys.stdlib_module_names
    strange = [
        name for name in named_code(config).values() if name not in built_in and name.split(".")[0] not in modules
    ]
    if strange := strange or sorted(code - unchanged):
        raise PolicySearchError(
            f"{folder} would run {strange[0]}, which is not built in, and is changed or missing among your own files; "
            f"read its config.yaml and {KEPT}/, and add --trust if you trust them."
        )


def _moved(node: Any, root: Path, mirror: Path) -> Any:
    if isinstance(node, dict | list):
        return (
            {k: _moved(x, root, mirror) for k, x in node.items()}
            if isinstance(node, dict)
            else [_moved(x, root, mirror) for x in node]
        )
    if isinstance(node, str) and (path := Path(os.path.expanduser(node))).is_absolute() and path.is_relative_to(root):  # noqa: PTH111
        return str(mirror / path.relative_to(root))
    return node
