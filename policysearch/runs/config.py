"""From config sections to objects."""

import hashlib
import inspect
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from policysearch.core.code import resolve
from policysearch.core.errors import PolicySearchError, check_choice
from policysearch.problems.cases.case import Case
from policysearch.problems.files.sources import matching_files, split_setting


def build(group: str, config: Mapping[str, Any], *arguments: Any) -> Any:
    """Call the `_target_` of a section with its settings. An absent section gives None, for the default."""
    section = config.get(group)
    if section is None:
        return None
    if not isinstance(section, Mapping) or "_target_" not in section:
        raise PolicySearchError(f"Choose a {group} with {group}=NAME, whose config has a _target_; --help lists them.")
    settings = dict(section)
    target = resolve(settings.pop("_target_"), f"{group}._target_")
    parameters = inspect.signature(target).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in settings:
            check_choice(f"{group} setting", key, list(parameters)[len(arguments) :])
    built = target(*arguments, **settings)
    return built.build() if isinstance(built, Case) else built


def read_config(folder: Path) -> dict[str, Any]:
    return yaml.safe_load((folder / "config.yaml").read_bytes())


def input_hashes(config: Mapping[str, Any]) -> dict[str, str]:
    """The SHA-256 of each file that the problem and the policy name."""
    hashes = {}
    for path in _files([config.get("problem"), config.get("policy"), config.get("records")]):
        with path.open("rb") as file:
            hashes[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def _files(node: Any) -> Iterator[Path]:
    if isinstance(node, Mapping | list):
        for child in node.values() if isinstance(node, Mapping) else node:
            yield from _files(child)
    elif isinstance(node, str) and len(node) < 1000:
        for place, _ in map(split_setting, matching_files(node) or [node]):
            yield from (path for path in (place, place / "policy.json") if os.path.isfile(path))  # noqa: PTH113


def problem_title(name: str, overrides: list[str]) -> str:
    """The problem's name, with the settings that the command line changed."""
    changes = []
    for override in sorted(overrides):
        key, _, value = override.lstrip("+").partition("=")
        key = key.removeprefix("problem.") if key.startswith("problem.") else ""
        if key and key not in ("name", "transitions", "rewards", "states", "actions", "layout"):
            changes.append(f"{key}={Path(value.strip(chr(39))).name}")
    return f"{name} ({', '.join(changes)})" if changes else name
