"""Finding a run's input files, and copying them into its folder.

The copies lie as the originals did around the working directory, so that relative paths still work among them.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

from policysearch.digest import file_digest
from policysearch.errors import PolicySearchError
from policysearch.formats.sources import matching_files, split_setting
from policysearch.policies.saved import FILE_NAME, SEARCHED

KEPT = "inputs"  # the subfolder of the copies
LARGEST_KEPT = 5_000_000  # bytes of one file
LONGEST_PATH = 1000  # a longer setting is not tried as a path


def named_files(node: Any) -> Iterator[Path]:
    """The files that any setting in a config names. A saved run's folder stands for its policies."""
    if isinstance(node, Mapping):
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from named_files(child)
    elif isinstance(node, str) and len(node) < LONGEST_PATH:
        for setting in matching_files(node) or [node]:
            path, _ = split_setting(setting)
            yield from filter(os.path.isfile, (path, path / FILE_NAME, path / SEARCHED))


def hash_files(files: Iterable[Path]) -> dict[Path, str]:
    """Each file's SHA-256, by its absolute path."""
    paths = dict.fromkeys(Path(os.path.abspath(file)) for file in files)  # noqa: PTH100
    return {path: file_digest(path) for path in paths}


def changed_files(hashes: Mapping[Path, str]) -> list[Path]:
    """The files that are gone, or no longer have these hashes."""
    return [path for path, sha in hashes.items() if not path.is_file() or file_digest(path) != sha]


def common_roots(directory: PurePath, folders: Iterable[PurePath]) -> dict[str, PurePath]:
    """The folders under which all the inputs lie, by the subfolder that stands for each among the copies.

    "." is the nearest folder that holds the working directory and all the folders on its drive. Any other drive is a
    root of its own, such as "drive-D".
    """
    roots = {".": directory}
    for folder in folders:
        if folder.anchor == directory.anchor:
            while not folder.is_relative_to(roots["."]):
                roots["."] = roots["."].parent
        else:
            drive = re.sub(r"\W+", "-", folder.anchor).strip("-")
            roots[f"drive-{drive}"] = type(folder)(folder.anchor)
    return roots


def kept_name(path: PurePath, roots: Mapping[str, PurePath]) -> str | None:
    """Where a path lies among the copies, or None if it is under none of the roots."""
    for subfolder, root in roots.items():
        if path.is_relative_to(root):
            return PurePath(subfolder, path.relative_to(root).as_posix()).as_posix()
    return None


def keep_inputs(hashes: Mapping[Path, str], code_folders: list[Path], folder: Path) -> dict[str, Any]:
    """Copy the small inputs into a run folder, and return the entries of provenance.json that describe all of them.

    Args:
        hashes: each input's SHA-256 when the run read it.
        code_folders: those that the user's modules are imported from.
        folder: the run folder.
    """
    if not hashes:
        return {"inputs": {}}
    input_folders = [path.parent for path in hashes]
    roots = common_roots(Path.cwd(), input_folders + code_folders)
    for path, sha in hashes.items():
        recorded = path
        if path.stat().st_size <= LARGEST_KEPT:
            recorded = folder / KEPT / str(kept_name(path, roots))
            copy_input(path, recorded)
        if file_digest(recorded) != sha:
            raise PolicySearchError(f"{path} changed while the run was reading it; repeat the run.")
    return {
        "inputs": {kept_name(path, roots): sha for path, sha in hashes.items()},
        "input_root": str(roots["."]),
        "other_drives": {subfolder: str(root) for subfolder, root in roots.items() if subfolder != "."},
        "directory": kept_name(Path.cwd(), roots),
        "code_folders": [kept_name(code_folder, roots) for code_folder in code_folders],
    }


def copy_input(source: Path, target: Path) -> None:
    """Copy a file, making its folder. A script stays executable."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    if source.stat().st_mode & stat.S_IXUSR:
        target.chmod(target.stat().st_mode | stat.S_IXUSR)
