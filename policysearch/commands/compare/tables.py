"""From run folders to the tables of a comparison."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from policysearch.commands.compare.further_rules import COLUMNS as FURTHER_COLUMNS
from policysearch.commands.compare.further_rules import further_rule_rows
from policysearch.commands.compare.labels import Run, group_methods, label_policies, number_repeats
from policysearch.commands.compare.pooling import Row, pool
from policysearch.commands.compare.report import Comparison
from policysearch.commands.compare.sensitivity import find_series
from policysearch.commands.compare.swept import settings_of, swept_keys
from policysearch.errors import PolicySearchError
from policysearch.runs.best_known import best_known, scoring_episodes
from policysearch.runs.config import flatten
from policysearch.runs.scores import counts, regret_percent
from policysearch.runs.stored import open_runs, read_config, read_curve, read_provenance
from policysearch.runs.sweeps import job_key

Missing = dict[tuple[str, ...], str]  # why a run is lacking, by the words that name its job or folder

RUN_ENTRIES = [
    "seed",
    "value",
    "value_se",
    "optimum",
    "regret_percent",
    "simulator_steps",
    "seconds",
    "k",
    "gap",
    "recommended_value",
]
RISK_ENTRIES = ["risk", "within_limit"]
TABLE_COLUMNS = [
    "problem",
    "method",
    "kind",
    "runs",
    "value",
    "basis",
    "low",
    "high",
    "regret_percent",
    "below_best_percent",
    *RISK_ENTRIES,
    "gap",
    "simulator_steps",
    "seconds",
]
TABLE_TYPES = {"runs": "Int64", "simulator_steps": "Int64"}
TABLE_TYPES |= dict.fromkeys(["regret_percent", "below_best_percent", "low", "high"], "float")


def read_runs(folders: Iterable[Path], unfinished: Missing) -> tuple[list[list[Run]], Missing]:
    """Each problem's runs, the oldest problem first, and all that is missing.

    Args:
        folders: the run folders.
        unfinished: the jobs that sweeps recorded as failed. One that has a run by now is not missing.
    """
    stored, damaged = open_runs(folders)
    missing = unfinished | {(str(folder),): why for folder, why in damaged.items()}
    problems: dict[str, dict[object, Run]] = {}
    for folder, result in stored:
        parts, damaged_parts = _read_parts(folder, result["command"])
        missing |= damaged_parts
        overrides = parts.get("provenance", {}).get("overrides", [])
        missing.pop((result["command"], *job_key(overrides)), None)

        run = _as_run(folder, result, config=parts.get("config", {}))
        run["provenance"] = parts.get("provenance", {})
        runs = problems.setdefault(run["problem_fingerprint"], {})
        # The same run may have been made under two names of its problem, and counts once.
        runs.setdefault((run["variant"], run["seed"], run["value"], run.get("source")), run)
    return [list(runs.values()) for runs in problems.values()], missing


def tabulate(problems: list[list[Run]], missing: Missing) -> Comparison:
    """The comparison of these problems' runs, in the order of the problems' titles."""
    label_policies([run for runs in problems for run in runs if run["command"] == "evaluate"])
    titles = number_repeats([_shortest_title(runs) for runs in problems])
    every_run = [run for runs in problems for run in runs]
    swept = swept_keys(every_run)
    entries = RUN_ENTRIES + (RISK_ENTRIES if any("risk" in run for run in every_run) else [])
    settings = [key for key in swept if key not in entries]
    run_rows = []
    table_rows = []
    further_rules = []
    policies = {}
    for title, runs in sorted(zip(titles, problems, strict=True), key=lambda pair: pair[0]):
        methods = group_methods(runs)
        table_rows += [{"problem": title, **row} for row in _problem_rows(methods)]
        further_rules += [{"problem": title, **row} for row in further_rule_rows(runs)]
        for method, seeds in methods.items():
            policies[title, method] = seeds[0]["label"]
            for run in seeds:
                figures = [*map(run["config"].get, settings), *map(run.get, entries)]
                run_rows.append([title, method, run["command"], *figures, run["folder"]])
    return Comparison(
        runs=pd.DataFrame(run_rows, columns=["problem", "method", "kind", *settings, *entries, "folder"]),
        table=pd.DataFrame(table_rows, columns=TABLE_COLUMNS).astype(TABLE_TYPES),
        missing=pd.DataFrame([(" ".join(job), why) for job, why in missing.items()], columns=["job", "why"]),
        policies=policies,
        series=find_series(every_run, swept),
        further_rules=pd.DataFrame(further_rules, columns=FURTHER_COLUMNS),
    )


def _read_parts(folder: Path, command: str) -> tuple[dict[str, Any], Missing]:
    """The parts of a run folder beside its result: those that can be read, and why the others cannot."""
    readers: dict[str, Callable[[Path], Any]] = {"provenance": read_provenance, "config": read_config}
    if command == "search":
        readers["curve"] = read_curve
    parts = {}
    damaged: Missing = {}
    for name, read in readers.items():
        try:
            parts[name] = read(folder)
        except PolicySearchError as error:
            damaged[str(folder), name] = str(error)
    return parts, damaged


def _as_run(folder: Path, result: dict[str, Any], config: dict[str, Any]) -> Run:
    run = result | {"folder": str(folder), "recommended_value": result["value"], "recommended": result}
    run["config"] = settings_of(result, config)
    for key, value in result.items():
        if key.startswith("searched_"):  # a search counts by its own policy, also where it recommends a rule
            run[key.removeprefix("searched_")] = value
    run["label"] = _label(run)
    if "settings" not in run:  # format 1 has them only as the config
        not_the_methods = ("seed", "output_dir", "threads", "problem")
        run["settings"] = {key: value for key, value in flatten(config) if not key.startswith(not_the_methods)}
    return run


def _label(run: Run) -> str:
    """The run's name without its seed, and with the saved policy that it was given, if any."""
    name = run["name"].removesuffix(f" seed {run['seed']}")
    source = run.get("source")
    if not source:
        return name
    return source if run["command"] == "evaluate" else f"{name} from {source}"


def _shortest_title(runs: list[Run]) -> str:
    return min((run["title"] for run in runs), key=len)


def _problem_rows(methods: dict[str, list[Run]]) -> list[Row]:
    """A problem's rows: its optimum, and then its fixed rules and the methods, the best first."""
    runs = [run for seeds in methods.values() for run in seeds]
    optimum = next((run["optimum"] for run in runs if run["optimum"] is not None), None)
    rows = _rule_rows(runs, optimum)
    rows += [_method_row(method, seeds, optimum) for method, seeds in methods.items()]
    rows.sort(key=_rank)
    if optimum is not None:
        is_sampled = any(run.get("optimum_sampled") for run in runs)
        for row in rows:
            # No value within any limit on risk lies above an optimum that was computed.
            if row["high"] is not None and counts(row) and not is_sampled:
                row["high"] = min(row["high"], max(optimum, row["value"]))
        basis = "estimated" if is_sampled or any(run.get("estimated_model") for run in runs) else "exact"
        risk = next(run.get("optimum_risk") for run in runs if run["optimum"] is not None)
        score = {"value": optimum, "basis": basis, "risk": risk}
        rows.insert(0, {"method": "optimum", "kind": "optimum", **pool([score], optimum)})
        return rows
    return _below_best_known(rows, methods)


def _rank(row: Row) -> tuple[bool, float]:
    """The best first, and last those that are not within a limit on risk."""
    return not counts(row), -row["value"]


def _below_best_known(rows: list[Row], methods: dict[str, list[Run]]) -> list[Row]:
    """Put a row for the best known value first, and give each other row its distance below that.

    Only runs that were scored on the same episodes are compared. Of several sets of episodes, the one that scored the
    most runs is taken, and among equals the largest.
    """
    runs = [run for seeds in methods.values() for run in seeds]
    scored = Counter(filter(None, map(scoring_episodes, runs)))
    if not scored:
        return rows
    episodes = max(scored, key=lambda each: (scored[each], each[1]))
    best = best_known(runs, episodes)
    rule_scores = {
        name: rule for run in runs if scoring_episodes(run) == episodes for name, rule in run["rules"].items()
    }
    for row in rows:
        if row["kind"] == "rule" and row["method"] in rule_scores:
            row |= pool([rule_scores[row["method"]]], optimum=None)
        elif row["kind"] == "rule" or any(scoring_episodes(run) != episodes for run in methods[row["method"]]):
            continue
        row["below_best_percent"] = regret_percent(row["value"], best.run["value"]) if counts(row) else None
    rows.sort(key=_rank)
    top = {"method": f"best known ({best.name})", "kind": "best known", "runs": None, "below_best_percent": 0.0}
    return [top | pool([dict(best.run)], optimum=None), *rows]


def _rule_rows(runs: list[Run], optimum: float | None) -> list[Row]:
    """Every run scores the fixed rules. Each rule's row has the surest of those scores."""
    scores: dict[str, list[Row]] = {}
    for run in runs:
        for rule, score in run["rules"].items():
            scores.setdefault(rule, []).append(score)
    rows = []
    for rule, own in scores.items():
        surest = min(own, key=lambda score: (score["basis"] == "sampled", score["value_se"]))
        rows.append({"method": rule, "kind": "rule", **pool([surest], optimum)})
    return rows


def _method_row(method: str, seeds: list[Run], optimum: float | None) -> Row:
    def median(key: str) -> float:
        return np.median([run.get(key, np.nan) for run in seeds])

    return {
        "method": method,
        "kind": seeds[0]["command"],
        "runs": len(seeds),
        **pool(seeds, optimum),
        "gap": median("gap"),
        "simulator_steps": int(median("simulator_steps")) or None,
        "seconds": median("seconds"),
    }
