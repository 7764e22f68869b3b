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
from policysearch.core.sites import SiteProblem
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
    """The contents of a policy file."""
    record = {"format_version": FORMAT_VERSION, "kind": policy.kind, "settings": policy.settings()}
    indent = 2 if isinstance(policy, ParametricPolicy) else None  # a table would take a line for each state
    return json.dumps(record, indent=indent, ensure_ascii=False) + "\n"


def save_policy(policy: Policy, path: str | Path) -> None:
    """Write a policy's class and settings to a JSON file, which `load_policy` reads.

    >>> ps.save_policy(ps.FixedRule(ps.Fire()), "rule.json")
    >>> json.loads(Path("rule.json").read_text())["settings"]
    {'rule': 'never_burn'}
    """
    Path(path).write_text(policy_text(policy), encoding="utf-8")


def load_policy(problem: Problem, path: str | Path, code: str | None = None) -> Policy:
    """A saved policy, applied to `problem`.

    Args:
        problem: the one that it was made for, or another with the same actions and variables.
        path: a run folder, or a policy file.
        code: MODULE.CLASS, where the policy's class is the user's own.

    >>> ps.save_policy(ps.Linear(ps.Fire(), theta={"burn: base": 0.5}), "linear.json")
    >>> ps.load_policy(ps.Fire(stay_chance=0.8), "linear.json").named_theta["burn: base"]
    0.5
    """
    _import_classes(code)
    problem = as_problem(problem)
    place = Path(str(path)).expanduser()
    file = existing_file(place / FILE_NAME if place.is_dir() else place)
    with parsing(file, "a saved policy"):
        record = _read_record(file, problem)
        policy_class = Policy.classes[record["kind"]]
        policy = policy_class(problem, **record["settings"])
    if isinstance(policy, ParametricPolicy) and policy.named_theta.keys() != record["settings"]["theta"].keys():
        raise PolicySearchError(
            f"The policy in {file} was made for other actions or variables than those of {problem.name}; give "
            "the problem settings of the run that saved it."
        )
    policy.source = _source(file)
    if isinstance(policy, FixedRule) and file.name == FILE_NAME:
        searched = file.with_name(SEARCHED)
        if searched.is_file():
            policy.instead_of = partial(load_policy, problem, searched.absolute(), code)
    return policy


def _import_classes(code: str | None) -> None:
    """Fill `Policy.classes`. A class enters itself there when it is imported, so a new one needs no list."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    if code is not None:
        resolve(code, "policy.code")


def _read_record(file: Path, problem: Problem) -> dict[str, Any]:
    """A file's contents, with its class and settings as the present format has them."""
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
    return record


def _source(file: Path) -> str:
    """A label for where a policy came from: its run, or else its folder or file."""
    if file.name != FILE_NAME:
        return file.name
    with suppress(OSError, ValueError, KeyError, TypeError):
        run = read_json(file.with_name("result.json"))
        return f"{run['name']} on {run['title']}"
    return file.parent.absolute().name


def _upgrade(record: dict[str, Any], problem: Problem) -> None:
    """From format 1, whose limits were not rounded, and which named a Discrete observation's values from 0."""
    settings = record["settings"]
    if record["kind"] in ("threshold", "escapement"):
        settings["rounded"] = False
    if record["kind"] in ("priority", "mlp") and isinstance(problem, SiteProblem):
        settings["features"] = _first_features(Policy.classes[record["kind"]], problem, settings)
    if record["kind"] == "linear" and not problem.named_variables and problem.variables[0].categories:
        labels = problem.variables[0].categories
        renamed = {f"state is {i}": f"state is {label}" for i, label in enumerate(labels)}
        theta = {}
        for name, weight in settings["theta"].items():
            action, _, feature = name.rpartition(": ")
            theta[f"{action}: {renamed.get(feature, feature)}"] = weight
        settings["theta"] = theta


def _first_features(policy_class: Any, problem: SiteProblem, settings: dict[str, Any]) -> list[str] | None:
    """The features that a policy of format 1 read, which that format did not name.

    Features that were added since come last in the problem's list. So the policy's own are the first few: as many as
    give it the weights that it stored. None if no such list exists.
    """
    names = list(problem.site_features().names)
    for count in range(len(names), 0, -1):
        blank = policy_class(problem, **settings | {"features": names[:count], "theta": None})
        if blank.named_theta.keys() == settings["theta"].keys():
            return names[:count]
    return None
