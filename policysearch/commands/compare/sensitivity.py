"""How the value and the policy change with one setting of the problem, while all else is held."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from policysearch.commands.compare.labels import Run, number_repeats
from policysearch.commands.compare.pooling import Row, pool
from policysearch.commands.statistics import FEWEST_SEEDS, seed_interval
from policysearch.core.text import as_labels
from policysearch.runs.best_known import paired_gain, share_episodes
from policysearch.runs.scores import counts

LIMIT = "risk.limit"
COLUMNS = [
    "runs",
    "value",
    "low",
    "high",
    "difference",
    "difference_low",
    "difference_high",
    "risk",
    "optimum",
    "best_rule",
]


@dataclass
class Series:
    """One method at several levels of one setting.

    Attributes:
        problem: its name, with any other swept settings at which it is held.
        table: a row for each `level`, in order, with the `COLUMNS`. A difference is from the row above.
        limits: with the same rows, each value at which the policy changes its action, as a median over the seeds.
        verdicts: sentences on what the setting does not change, and on how far the differences can be trusted.
    """

    problem: str
    method: str
    setting: str
    table: pd.DataFrame
    limits: pd.DataFrame
    verdicts: list[str]

    @property
    def title(self) -> str:
        return f"{self.problem}: {self.method} against {self.setting}"

    def as_rows(self) -> pd.DataFrame:
        """For sensitivity.csv."""
        labels = pd.DataFrame(
            {"problem": self.problem, "method": self.method, "setting": self.setting}, self.table.index
        )
        return pd.concat([labels, self.table, self.limits.add_prefix("limit: ")], axis=1)


def find_series(runs: list[Run], swept: list[str]) -> list[Series]:
    """For each swept setting of a problem or its risk, every set of runs that differ in that and their seed alone."""
    found = []
    for setting in swept:
        if not setting.startswith(("problem.", "risk.")):
            continue
        groups: dict[str, dict[Any, list[Run]]] = defaultdict(lambda: defaultdict(list))
        for run in runs:
            if setting in run["config"]:
                groups[_all_else(run, setting)][run["config"][setting]].append(run)
        for levels in groups.values():
            is_one_each = all(len({run["variant"] for run in seeds}) == 1 for seeds in levels.values())
            if len(levels) > 1 and is_one_each:
                found.append(_series(setting, dict(sorted(levels.items(), key=_order)), swept))
    for series, problem in zip(found, number_repeats([series.title for series in found]), strict=True):
        series.problem += problem.removeprefix(series.title)
    return found


def _all_else(run: Run, setting: str) -> str:
    """With its code and inputs, but for a file that the setting names."""
    others = {key: value for key, value in run["config"].items() if key != setting}
    own_file = Path(str(run["config"][setting])).name
    inputs = [digest for name, digest in run["provenance"].get("inputs", {}).items() if Path(name).name != own_file]
    return str((run["problem"], run["command"], run["label"], others, inputs, run["provenance"].get("versions")))


def _order(item: tuple[Any, object]) -> tuple[int, Any]:
    """Numbers, then text, and last null, which for a limit or a horizon means none at all."""
    level, _ = item
    if level is None:
        return 2, 0
    return (0, level) if isinstance(level, int | float) else (1, str(level))


def _series(setting: str, levels: dict[Any, list[Run]], swept: list[str]) -> Series:
    results = [[run["recommended"] for run in seeds] for seeds in levels.values()]
    rows = [_row(seeds) for seeds in results]
    for row, previous, seeds, earlier in zip(rows[1:], rows, results[1:], results, strict=False):
        row |= _difference(row["value"] - previous["value"], seeds, earlier)
    table = pd.DataFrame(rows, columns=COLUMNS, dtype=float).astype({"runs": int})
    table.insert(0, "level", pd.Series(list(levels), dtype=object))
    limits = [pd.DataFrame([run.get("policy_limits", {}) for run in seeds]).median() for seeds in results]

    first = next(iter(levels.values()))[0]
    held = [f"{key}={first['config'][key]}" for key in swept if key != setting and first["config"].get(key) is not None]
    problem = f"{first['problem']} ({', '.join(held)})" if held else first["problem"]
    verdicts = [*_flat_part(setting, table, results), *_doubts(results)]
    return Series(problem, first["label"], setting, table, pd.DataFrame(limits), verdicts)


def _row(seeds: list[Run]) -> Row:
    first = seeds[0]
    rules = [rule["value"] for rule in first["rules"].values() if counts(rule)]
    return pool(seeds, optimum=None) | {
        "runs": len(seeds),
        "optimum": first["optimum"],
        "best_rule": max(rules, default=None),
    }


def _difference(difference: float, seeds: list[Run], earlier: list[Run]) -> Row:
    """With its 95 % interval: from the episodes, and from the seeds where there are enough. An exact one needs none."""
    by_seed = {run["seed"]: run for run in earlier}
    pairs = [(run, by_seed[run["seed"]]) for run in seeds if run["seed"] in by_seed] or [(seeds[0], earlier[0])]
    gains = np.array([run["value"] - other["value"] for run, other in pairs])
    margin = float(np.median([_sampling_margin(*pair) for pair in pairs]))
    if np.ptp(gains) > 0:
        interval = seed_interval(gains)
        margin = np.hypot(margin, max(interval[1] - difference, difference - interval[0])) if interval else np.nan
    margin = margin or np.nan
    return {"difference": difference, "difference_low": difference - margin, "difference_high": difference + margin}


def _sampling_margin(run: Run, other: Run) -> float:
    """Runs on the same episodes are compared in pairs, which is far more precise."""
    if share_episodes(run, other):
        gain = paired_gain(run, other)
        if gain["gain_high"] is not None and gain["gain"] is not None:
            return gain["gain_high"] - gain["gain"]
        if run["part_means"] == other["part_means"]:
            return 0.0
    return 1.96 * float(np.hypot(run["value_se"], other["value_se"]))


def _flat_part(setting: str, table: pd.DataFrame, results: list[list[Run]]) -> Iterator[str]:
    """From which level on the setting makes no difference."""
    error = max(run.get("error_bound", 0) for seeds in results for run in seeds)
    is_same = (table["difference"].abs() <= 2 * error + 1e-9 * table["value"].abs()).tolist()
    first_flat = next(row for row in range(len(table)) if all(is_same[row + 1 :]))
    is_cap = setting == LIMIT or "budget" in setting or setting.endswith("max_treated")
    if not is_cap:
        if first_flat == 0:
            yield f"{setting} makes no difference to the value."
        return
    first_idle = next(row for row in range(len(table) + 1) if all(_is_idle(setting, seeds) for seeds in results[row:]))
    first = min(first_idle, first_flat if first_flat < len(table) - 1 else len(table))
    levels = as_labels(table["level"])
    if first == 0:
        yield f"{setting} never binds: even at {levels[0]} it holds nothing back. Sweep lower values."
    elif first < len(table) and table["level"][first] is not None:
        yield f"From {levels[first]} up, {setting} does not bind, so more buys nothing."


def _is_idle(setting: str, seeds: list[Run]) -> bool:
    """Whether the runs themselves record that the budget or the limit held nothing back."""
    key = {LIMIT: "risk_price", "problem.budget": "budget_binds"}.get(setting)
    return all(run.get(key) == 0 for run in seeds) if key else False


def _doubts(results: list[list[Run]]) -> Iterator[str]:
    if results[0][0]["command"] == "search" and min(map(len, results)) < FEWEST_SEEDS:
        yield f"The luck of each search is in these differences too. {FEWEST_SEEDS} seeds give intervals for it."
    if not all(counts(run) for seeds in results for run in seeds):
        yield "At some of these levels the policy is not proved to be within the limit on risk."
