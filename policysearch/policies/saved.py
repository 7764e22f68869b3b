"""Policies as JSON. A file can only pick among the built-in classes and those that the user has imported."""

import importlib
import json
import pkgutil
from pathlib import Path

from policysearch.core.code import resolve
from policysearch.core.errors import PolicySearchError
from policysearch.core.policy import ParametricPolicy, Policy
from policysearch.core.problem import Problem
from policysearch.problems.files.reading import existing_file, parsing

FORMAT_VERSION = 1
FILE_NAME = "policy.json"


def save_policy(policy: Policy, path: str | Path) -> None:
    record = {"format_version": FORMAT_VERSION, "kind": policy.kind, "settings": policy.settings()}
    indent = 2 if isinstance(policy, ParametricPolicy) else None
    Path(path).write_text(json.dumps(record, indent=indent, ensure_ascii=False) + "\n", encoding="utf-8")


def load_policy(problem: Problem, path: str | Path, code: str | None = None) -> Policy:
    """The policy in a run folder or a policy file, applied to `problem`. `code` names a class of the user's own."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):  # so that a new class needs no list
        importlib.import_module(f"{__package__}.{module.name}")
    if code is not None:
        resolve(code, "policy.code")
    place = Path(str(path)).expanduser()
    file = existing_file(place / FILE_NAME if place.is_dir() else place)
    with parsing(file, "a saved policy"):
        record = json.loads(file.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise PolicySearchError(f"{file} was saved by a newer policysearch; upgrade to open it.")
        if record["kind"] not in Policy.classes:
            raise PolicySearchError(
                f"{file} holds a policy of the class {record['kind']!r}, which is not built in; name it with "
                "policy.code=MODULE.CLASS."
            )
        policy = Policy.classes[record["kind"]](problem, **record["settings"])
    if isinstance(policy, ParametricPolicy) and policy.named_theta.keys() != record["settings"]["theta"].keys():
        raise PolicySearchError(
            f"The policy in {file} was made for other actions or variables than those of {problem.name}; give "
            "the problem settings of the run that saved it."
        )
    return policy
