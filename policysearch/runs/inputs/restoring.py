"""Putting a run's inputs back, in a temporary folder that mirrors the run's surroundings."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from policysearch.digest import file_digest
from policysearch.errors import PolicySearchError
from policysearch.runs.inputs.keeping import KEPT, copy_input, kept_name
from policysearch.runs.inputs.trust import refuse_untrusted_code
from policysearch.runs.stored import read_config, read_provenance
from policysearch.usercode.loading import forget_users_modules


@dataclass(frozen=True, kw_only=True)
class InputRecord:
    """What `keep_inputs` wrote in provenance.json. Names are paths among the kept copies."""

    hashes: dict[str, str]  # by each input's name
    roots: dict[str, Path]  # as from `common_roots`
    directory: str  # the working directory
    code_folders: list[str]

    def original_path(self, name: str) -> Path:
        drive, _, rest = name.partition("/")
        if drive in self.roots:
            return self.roots[drive] / rest
        return self.roots["."] / name


class LocatedInput(NamedTuple):
    source: Path  # the file to use
    user_has_it: bool  # whether the user has the same content outside the run folder
    change: str | None = None  # what has changed since the run, in words


@contextmanager
def as_it_ran(folder: Path, trust: bool) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Work in a temporary copy of a run's inputs, with its working directory and import path.

    Args:
        folder: the run folder.
        trust: whether to allow code that only the run folder has.

    Yields:
        The run's config, with its paths pointing into the copy, and a sentence for each input that has changed.
    """
    record = _read_record(folder)
    config = read_config(folder)
    with tempfile.TemporaryDirectory() as scratch:
        mirror = Path(scratch)
        changes = []
        unchanged = set()
        for name in record.hashes:
            located = _locate(name, record, folder)
            copy_input(located.source, mirror / name)
            if located.user_has_it:
                unchanged.add(name)
            if located.change:
                changes.append(located.change)

        directory = mirror / record.directory
        directory.mkdir(parents=True, exist_ok=True)
        with _importing_from([mirror / name for name in record.code_folders]), chdir(directory):
            config = _redirect_paths(config, record.roots, mirror)
            if not trust:
                refuse_untrusted_code(config, inputs=record.hashes, unchanged=unchanged, folder=folder, mirror=mirror)
            yield config, changes


def _read_record(folder: Path) -> InputRecord:
    provenance = read_provenance(folder)
    roots = {".": Path(provenance.get("input_root", "."))}
    for subfolder, drive in provenance.get("other_drives", {}).items():
        roots[subfolder] = Path(drive)
    record = InputRecord(
        hashes=provenance["inputs"],
        roots=roots,
        directory=provenance.get("directory", "."),
        code_folders=provenance.get("code_folders", []),
    )
    names = (*record.hashes, record.directory, *record.code_folders, *roots)
    if any(Path(name).anchor or ".." in Path(name).parts for name in names):
        raise PolicySearchError(f"{folder / 'provenance.json'} names a place outside its inputs; restore that file.")
    return record


def _locate(name: str, record: InputRecord, folder: Path) -> LocatedInput:
    """Find an input: its kept copy, or else the user's own file, an unchanged one if possible."""
    sha = record.hashes[name]
    original = record.original_path(name)
    from_here = Path(os.path.relpath(name, record.directory)).absolute()
    directly_here = Path(Path(name).name).absolute()
    candidates = (original, from_here, directly_here)
    own = [path for path in candidates if path.is_file() and not path.is_relative_to(folder)]
    identical = [path for path in own if file_digest(path) == sha]

    kept = folder / KEPT / name
    if kept.is_file():
        if file_digest(kept) != sha:
            change = f"The input {name} has been changed in the run folder."
            return LocatedInput(kept, user_has_it=False, change=change)
        if own and not identical:
            change = f"The input {own[0]} has changed; its kept copy was used."
            return LocatedInput(kept, user_has_it=False, change=change)
        return LocatedInput(kept, user_has_it=bool(identical))
    if identical:
        return LocatedInput(identical[0], user_has_it=True)
    if own:
        return LocatedInput(own[0], user_has_it=False, change=f"The input {own[0]} has changed.")
    raise PolicySearchError(f"{original} was too large to keep with the run; put it there or in this folder.")


@contextmanager
def _importing_from(folders: list[Path]) -> Iterator[None]:
    """Import the user's modules afresh from these folders, and forget them afterwards."""
    usual_path = list(sys.path)
    forget_users_modules()
    sys.path[:0] = map(str, folders)
    try:
        yield
    finally:
        sys.path[:] = usual_path
        forget_users_modules()


def _redirect_paths(node: Any, roots: Mapping[str, PurePath], mirror: Path) -> Any:
    """A config with each absolute path under the roots replaced by its place in the mirror."""
    if isinstance(node, dict):
        return {key: _redirect_paths(child, roots, mirror) for key, child in node.items()}
    if isinstance(node, list):
        return [_redirect_paths(child, roots, mirror) for child in node]
    if isinstance(node, str):
        path = Path(os.path.expanduser(node))  # noqa: PTH111
        name = kept_name(path, roots) if path.is_absolute() else None
        if name:
            return str(mirror / name)
    return node
