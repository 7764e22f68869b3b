"""Policies as JSON. A file can only pick among the built-in classes and those that the user has imported."""

import importlib
import json
import pkgutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from policysearch.core.policy import ParametricPolicy, Policy
from policysearch.core.problem import Problem, as_problem
from policysearch.errors import PolicySearchError
from policysearch.formats.reading import existing_file, parsing
from policysearch.formats.storage import read_json
from policysearch.policies.fixed import FixedRule
from policysearch.usercode.loading import resolve

FORMAT_VERSION = 2
RENAMED = {"reach_rules": "site_rules"}  # the classes that format 1 called otherwise
FILE_NAME = "policy.json"
SEARCHED = "searched_policy.json"  # beside it, where a search recommended a fixed rule


def policy_text(policy: Policy) -> str:
    record = {"format_version": FORMAT_VERSION, "kind": policy.kind, "settings": policy.settings()}
    return json.dumps(record, indent=2 if isinstance(policy, ParametricPolicy) else None, ensure_ascii=False) + "\n"


def save_policy(policy: Policy, path: str | Path) -> None:
    Path(path).write_text(policy_text(policy), encoding="utf-8")


def load_policy(problem: Problem, path: str | Path, code: str | None = None) -> Policy:
    """The policy in a run folder or a policy file, applied to `problem`. `code` names a class of the user's own."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):  # so that a new class needs no list
        importlib.import_module(f"{__package__}.{module.name}")
    if code is not None:
        resolve(code, "policy.code")
    problem, place = as_problem(problem), Path(str(path)).expanduser()
    file = existing_file(place / FILE_NAME if place.is_dir() else place)
    with parsing(file, "a saved policy"):
        record = json.loads(file.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise PolicySearchError(f"{file} was saved by a newer policysearch; upgrade to open it.")
        record["kind"] = RENAMED.get(record["kind"], record["kind"])
        if record["kind"] not in Policy.classes:
            raise PolicySearchError(
                f"{file} holds a policy of the class {record['kind']!r}, which is not built in; name it with "
                "policy.code=MODULE.CLASS."
            )
        if record["format_version"] == 1:
            _upgrade(record, problem)
        policy = Policy.classes[record["kind"]](problem, **record["settings"])
    if isinstance(policy, ParametricPolicy) and policy.named_theta.keys() != record["settings"]["theta"].keys():
        raise PolicySearchError(
            f"The policy in {file} was made for other actions or variables than those of {problem.name}; give "
            "the problem settings of the run that saved it."
        )
    policy.source = _source(file)
    if isinstance(policy, FixedRule) and file.name == FILE_NAME and file.with_name(SEARCHED).is_file():
        policy.instead_of = partial(load_policy, problem, file.with_name(SEARCHED).absolute(), code)
    return policy


def _source(file: Path) -> str:
    with suppress(OSError, ValueError, KeyError, TypeError):
        run = read_json(file.with_name("result.json"))
        if file.name == FILE_NAME:
            return f"{run['name']} on {run['title']}"
    return file.parent.absolute().name if file.name == FILE_NAME else file.name


def _upgrade(record: dict[str, Any], problem: Problem) -> None:
    """From format 1, whose limits were not rounded, and which named a Discrete observation's values from 0."""
    settings = record["settings"]
    if record["kind"] in ("threshold", "escapement"):
        settings["rounded"] = False
    if record["kind"] == "linear" and not problem.named_variables and (labels := problem.variables[0].categories):
        renamed = {f"state is {i}": f"state is {label}" for i, label in enumerate(labels)}
        parts = ((name.rpartition(": "), weight) for name, weight in settings["theta"].items())
        settings["theta"] = {f"{action}: {renamed.get(term, term)}": weight for (action, _, term), weight in parts}
