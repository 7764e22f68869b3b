"""A run folder as MLflow's metrics and parameters. Times are in milliseconds since the epoch."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from mlflow.entities import Metric, Param

from policysearch.errors import PolicySearchError, warn
from policysearch.runs.config import flatten
from policysearch.runs.scores import regret_percent
from policysearch.runs.stored import read_config, read_curve, read_provenance

NOT_METRICS = ("format_version", "seed", "scoring_seed", "max_steps", "objective.discount", "objective.horizon")
LONGEST_KEY = 250  # MLflow's limits, in characters
LONGEST_PARAM = 6000

Part = TypeVar("Part")


def finished_at(folder: Path) -> int:
    finished = datetime.fromisoformat(read_provenance(folder)["finished"])
    return int(finished.timestamp() * 1000)


def run_params(folder: Path) -> list[Param]:
    """The run's config, flattened."""
    config = _read_or_warn(read_config, folder) or {}
    return [Param(_valid_key(key), str(value)[:LONGEST_PARAM]) for key, value in flatten(config)]


def run_metrics(result: Mapping[str, Any], folder: Path, end: int) -> list[Metric]:
    """The numbers in result.json at the last step, and a search's learning curve at the steps before it."""
    metrics = []
    for key, value in flatten(result):
        if isinstance(value, int | float) and key not in NOT_METRICS and not key.startswith("settings."):
            metrics.append(Metric(_valid_key(key), float(value), timestamp=end, step=result["simulator_steps"]))
    if result["command"] == "search":
        curve = _read_or_warn(read_curve, folder)
        if curve is not None:
            metrics.extend(_curve_metrics(curve, result, end))
    return metrics


def optimum_metrics(optimum: float) -> list[Metric]:
    values = {"value": optimum, "value_se": 0, "optimum": optimum, "regret_percent": 0}
    return [Metric(key, value, timestamp=0, step=0) for key, value in values.items()]


def _curve_metrics(curve: pd.DataFrame, result: Mapping[str, Any], end: int) -> Iterator[Metric]:
    earlier_points = curve.astype({"simulator_steps": int})[:-1]
    for point in earlier_points.itertuples():
        timestamp = end - int((result["seconds"] - point.seconds) * 1000)
        yield Metric("value", point.value, timestamp, point.simulator_steps)
        regret = regret_percent(point.value, result["optimum"])
        if regret is not None:
            yield Metric("regret_percent", regret, timestamp, point.simulator_steps)


def _read_or_warn(read: Callable[[Path], Part], folder: Path) -> Part | None:
    try:
        return read(folder)
    except PolicySearchError as error:
        warn(f"MLflow shows the run without one part: {error}")
        return None


def _valid_key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:LONGEST_KEY]
