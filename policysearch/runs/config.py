"""From a resolved config to the objects that it names."""

import inspect
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from policysearch.core.problem import Problem, ProblemSpec
from policysearch.errors import PolicySearchError, check_choice
from policysearch.runs.secrets import HIDDEN, is_secret, without_secrets
from policysearch.usercode.loading import resolve

Config = Mapping[str, Any]
CODE_KEYS = ("_target_", "code", "allowed")  # settings that name code
COMMAND = "problem.command"


def build(group: str, config: Config, *arguments: Any) -> Any:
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
    return built.build() if isinstance(built, ProblemSpec) else built


def flatten(tree: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping) and key != "theta":
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def named_code(config: Config) -> dict[str, str]:
    """The code that a job would import or start, by setting."""
    sections = {
        group: section for group, section in config.items() if isinstance(section, Mapping) and group != "report"
    }
    names = {f"{group}.{key}": str(s[key]) for group, s in sections.items() for key in CODE_KEYS if s.get(key)}
    problem = sections.get("problem", {})
    if problem.get("_target_") == "policysearch.from_sites" and problem.get("features"):  # elsewhere, a user's setting
        names["problem.features"] = str(problem["features"])
    if problem.get("_target_") == "policysearch.from_program" and problem.get("command"):
        names[COMMAND] = str(problem["command"])
    module, colon, _ = str(problem.get("id")).partition(":")  # Gymnasium imports it
    if colon and module != "policysearch.envs":
        names["problem.id"] = module
    return names


def problem_title(problem: Problem, overrides: list[str]) -> str:
    """The problem's name, with the settings that the command line changed, and any average or risk that is asked."""
    changes = []
    for override in sorted(overrides):
        key, _, value = override.lstrip("+").partition("=")
        key = key.removeprefix("problem.") if key.startswith("problem.") else ""
        if key and key not in ("name", "id", "transitions", "rewards", "states", "actions", "layout"):
            shown = HIDDEN if is_secret(key) else Path(without_secrets(value.strip("'"))).name
            changes.append(f"{key}={shown}")
    if problem.objective.long_run:
        changes.append("average reward")
    if problem.risk_event:
        changes.append(problem.risk_event.risk.in_short())
    return f"{problem.name} ({', '.join(changes)})" if changes else str(problem.name)
