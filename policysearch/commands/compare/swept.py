"""Which settings differ between runs that are otherwise of one kind."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from policysearch.commands.compare.labels import Run
from policysearch.runs.config import flatten

NOT_SWEPT = ("seed", "output_dir", "threads", "report.", "policy.theta", "problem.name")
OF_THE_PROBLEM = ("problem.", "risk.", "objective")


def settings_of(result: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """A run's settings by their dotted keys. One that was saved from Python has those that its result records."""
    if not config:
        objective = result.get("objective", {})
        recorded = {"discount": objective.get("discount"), "horizon": objective.get("horizon")}
        config = {"problem": recorded, "risk": result.get("risk_limit", {}), **result.get("settings", {})}
    settings = {}
    for key, value in flatten(config):
        if not key.startswith(NOT_SWEPT) and not key.endswith("_target_"):
            settings[key] = str(value) if isinstance(value, list | dict) else value
    return settings


def swept_keys(runs: list[Run]) -> list[str]:
    """Those of a problem that vary under one name of it, and those of a method that vary under that method too."""
    values: dict[tuple[str, ...], set[Any]] = defaultdict(set)
    for run in runs:
        for key, value in run["config"].items():
            method = () if key.startswith(OF_THE_PROBLEM) else (run["command"], run["label"])
            values[key, run["problem"], *method].add(value)
    return sorted({key for (key, *_), seen in values.items() if len(seen) > 1})
