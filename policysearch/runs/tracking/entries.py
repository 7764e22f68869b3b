"""A run folder as MLflow's metrics, parameters and description. Times are in milliseconds since the epoch."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from mlflow.entities import Metric, Param

from policysearch.errors import PolicySearchError, warn
from policysearch.runs.command_line import command_line
from policysearch.runs.config import flatten
from policysearch.runs.scores import regret_percent
from policysearch.runs.stored import StoredRun, read_config, read_curve, read_provenance

NOT_METRICS = ("format_version", "seed", "scoring_seed", "max_steps")
SETTINGS = ("settings.", "objective.", "risk_limit.", "policy_limits.")  # sections of result.json that are not metrics
METHOD_GROUPS = {"search": "optimizer", "solve": "solver", "reduce": "abstraction"}  # by command
SECOND_HALF = "curve_second_half"  # a search's value without its poor start, which would set the scale of a chart
LONGEST_KEY = 250  # MLflow's limits, in characters
LONGEST_PARAM = 6000
LONGEST_DESCRIPTION = 5000

Part = TypeVar("Part")


def finished_at(folder: Path) -> int:
    finished = datetime.fromisoformat(read_provenance(folder)["finished"])
    return int(finished.timestamp() * 1000)


def run_params(run: StoredRun) -> list[Param]:
    """The run's config, flattened, and the choice in each of its groups."""
    config = _read_or_warn(read_config, run.folder) or {}
    settings = dict(flatten(config)) | group_choices(run)
    return [Param(_valid_key(key), str(value)[:LONGEST_PARAM]) for key, value in settings.items()]


def group_choices(run: StoredRun) -> dict[str, str]:
    """The run's problem, policy and method, such as {"optimizer": "cma_es", ...}.

    Each is the name that was typed on the command line. Where the choice was left open, it is the one that was made.
    """
    result = run.result
    choices = {"problem": result["problem"], "policy": result.get("searched_policy", result["policy"])}
    if result["command"] in METHOD_GROUPS:
        choices[METHOD_GROUPS[result["command"]]] = result["method"]
    with suppress(PolicySearchError):
        for override in read_provenance(run.folder).get("overrides", ()):
            group, _, choice = override.lstrip("+").partition("=")
            if group in choices and choice not in ("null", "auto"):
                choices[group] = choice
    return choices


def run_description(run: StoredRun) -> str:
    """The command that repeats the run, in Markdown."""
    command = command_line(run)
    if command is None:
        return "This run was saved from Python, so no command repeats it."
    description = _code_block(command)
    if len(description) > LONGEST_DESCRIPTION:
        return "The command is too long to show. `policysearch rerun RUN_DIR` repeats the run."
    return description


def _code_block(text: str) -> str:
    """Markdown that shows the text as it is. The fence is longer than any run of backticks in it."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text}\n{fence}"


def run_metrics(run: StoredRun, end: int) -> list[Metric]:
    """The numbers in result.json at the last step, and a search's learning curve at the steps before it."""
    result = run.result
    metrics = [Metric(key, value, end, result["simulator_steps"]) for key, value in figures_in(result).items()]
    if result["command"] == "search":
        curve = _read_or_warn(read_curve, run.folder)
        if curve is not None:
            metrics.extend(_curve_metrics(curve, result, end))
            late = [one for one in metrics if one.key == "value" and one.step >= result["simulator_steps"] / 2]
            metrics.extend(Metric(SECOND_HALF, one.value, one.timestamp, one.step) for one in late)
    return metrics


def figures_in(entries: Mapping[str, Any]) -> dict[str, float]:
    """The numbers among these entries of result.json that are outcomes and not settings, by the name of the metric."""
    return {
        _valid_key(key): float(value)
        for key, value in flatten(entries)
        if isinstance(value, int | float) and key not in NOT_METRICS and not key.startswith(SETTINGS)
    }


def _curve_metrics(curve: pd.DataFrame, result: Mapping[str, Any], end: int) -> Iterator[Metric]:
    earlier_points = curve.astype({"simulator_steps": int})[:-1]
    for point in earlier_points.itertuples():
        timestamp = end - int((result["seconds"] - point.seconds) * 1000)
        yield Metric("value", point.value, timestamp, point.simulator_steps)
        regret = regret_percent(point.value, result["optimum"])
        if regret is not None and not result.get("risk_limit"):  # an earlier policy may have been over the limit
            yield Metric("regret_percent", regret, timestamp, point.simulator_steps)


def _read_or_warn(read: Callable[[Path], Part], folder: Path) -> Part | None:
    try:
        return read(folder)
    except PolicySearchError as error:
        warn(f"MLflow shows the run without one part: {error}")
        return None


def _valid_key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:LONGEST_KEY]
