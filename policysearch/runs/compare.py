"""`compare`: every run in an output folder, problem by problem."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError
from policysearch.core.storage import read_json, write_csv
from policysearch.reports.comparison import draw_curves, draw_ranking
from policysearch.reports.page import Page
from policysearch.runs.config import flatten, read_config
from policysearch.runs.folder import open_run, run_folders
from policysearch.runs.results import regret_percent
from policysearch.runs.statistics import bootstrap_interval, chance_of_beating, interquartile_mean
from policysearch.runs.sweeps import job_key, unfinished_jobs

FIGURES = ["seed", "value", "value_se", "optimum", "regret_percent", "simulator_steps", "seconds", "k", "gap"]
MOST_RIVALS = 10  # in the curves, and the table of chances
HEADINGS = {"regret_percent": "regret (%)", "simulator_steps": "steps", "low": "from", "high": "to"}


@dataclass
class Comparison:
    runs: pd.DataFrame  # a row per run
    table: pd.DataFrame  # a row per problem and method, with the fixed rules and the optimum
    missing: pd.DataFrame  # jobs that failed or did not finish, and run folders that cannot be read

    def curves(self, problem: str) -> dict[str, list[Array]]:
        """For the best searches, each run's rows of steps, seconds and value."""
        return {
            method: [
                np.loadtxt(Path(f) / "curve.csv", delimiter=",", skiprows=1, ndmin=2)[:, :3] for f in runs["folder"]
            ]
            for method, runs in self._searches(problem).items()
        }

    def chances(self, problem: str) -> pd.DataFrame:
        """That a run of the row's search beats one of the column's."""
        values = {method: runs["value"].to_numpy() for method, runs in self._searches(problem).items()}
        rows = [[np.nan if a is b else chance_of_beating(a, b) for b in values.values()] for a in values.values()]
        return pd.DataFrame(rows, list(values), list(values))

    def _searches(self, problem: str) -> dict[str, pd.DataFrame]:
        ranked = self.table[(self.table["problem"] == problem) & (self.table["kind"] == "search")]
        runs = self.runs[self.runs["problem"] == problem]
        return {method: runs[runs["method"] == method] for method in ranked["method"][:MOST_RIVALS]}

    def robustness(self) -> pd.DataFrame:
        """The regret of each policy that was evaluated under several models, or its value if an optimum is unknown."""
        rows = self.table[self.table["kind"] == "evaluate"]
        rows = rows[rows.duplicated("method", keep=False)]
        exact = rows["regret_percent"].notna().all()
        table = rows.pivot(index="method", columns="problem", values="regret_percent" if exact else "value")
        table["worst regret (%)" if exact else "worst value"] = table.max(axis=1) if exact else table.min(axis=1)
        return (
            table.sort_values(table.columns[-1], ascending=exact)
            .rename_axis(index="policy", columns=None)
            .reset_index()
        )

    def page(self) -> Page:
        page = Page("Comparison of runs")
        page.paragraph(
            "A value is the expected reward, so higher is better, and regret is its distance from the optimum. Over "
            "several seeds it is the interquartile mean, with a 95 % bootstrap interval; a single sampled value has "
            "its own 95 % interval. Problems whose settings differ are never pooled."
        )
        if len(self.missing):
            page.heading("Missing or failed runs")
            page.table(self.missing)
        if len(robustness := self.robustness()):
            page.heading("What if the model is wrong?")
            page.paragraph("Each policy under each model, on the scale of the last column.")
            page.table(robustness)
        for problem, rows in self.table.groupby("problem", sort=False):
            page.heading(problem)
            page.table(rows.drop(columns="problem").dropna(axis=1, how="all").rename(columns=HEADINGS))
            page.figures(draw_ranking(rows, problem), description="Every method on one scale")
            if curves := self.curves(problem):
                page.figures(draw_curves(curves, rows, problem), description="Learning curves")
            if len(chances := self.chances(problem)) > 1:
                page.paragraph("The chance that a run of the row's search beats a run of the column's:")
                page.table(chances.round(2).reset_index(names="search"))
        return page

    def save(self, folder: str | Path) -> list[Path]:
        files = [self.page().save(Path(folder) / "compare.html")]
        for name, table in {"compare": self.table, "runs": self.runs, "robustness": self.robustness()}.items():
            if len(table):
                write_csv(table, Path(folder) / f"{name}.csv")
                files.append(Path(folder) / f"{name}.csv")
        return files


def compare(output_dir: str | Path = "outputs") -> Comparison:
    place = Path(output_dir).expanduser().absolute()
    return _compare(run_folders(place), unfinished_jobs(place), place)


def comparison(folders: Sequence[Path]) -> Page:
    """The report on one sweep."""
    return _compare(folders, {}, folders[0]).page()


def _compare(folders: Iterable[Path], unfinished: dict[tuple[str, ...], str], place: Path) -> Comparison:
    problems: dict[str, list[dict[str, Any]]] = {}
    for folder in folders:
        try:
            run = open_run(folder)[1] | {"folder": str(folder)}
            if unfinished:
                overrides = read_json(folder / "provenance.json").get("overrides", [])
                unfinished.pop((run["command"], *job_key(overrides)), None)
            problems.setdefault(run["problem_fingerprint"], []).append(run)
        except PolicySearchError as error:
            unfinished[(str(folder),)] = str(error)
    if not problems and not unfinished:
        raise PolicySearchError(f"There are no runs in {place}; run `policysearch search` first, or name their folder.")
    titles = _numbered([min((run["title"] for run in runs), key=len) for runs in problems.values()])
    listed, rows = [], list[dict[str, Any]]()
    for title, runs in sorted(zip(titles, problems.values(), strict=True)):
        methods = _methods(runs)
        rows += sorted(
            (row | dict[str, Any](problem=title) for row in _rows(methods)),
            key=lambda row: (row["kind"] != "optimum", -row["value"]),
        )
        for method, own in methods.items():
            listed += [[title, method, run["command"], *map(run.get, FIGURES), run["folder"]] for run in own]
    columns = [
        "problem",
        "method",
        "kind",
        "runs",
        "value",
        "low",
        "high",
        "regret_percent",
        "gap",
        "simulator_steps",
        "seconds",
    ]
    return Comparison(
        pd.DataFrame(listed, columns=["problem", "method", "kind", *FIGURES, "folder"]),
        pd.DataFrame(rows, columns=columns).astype(
            {"runs": "Int64", "simulator_steps": "Int64", "regret_percent": float}
        ),
        pd.DataFrame([(" ".join(job), why) for job, why in unfinished.items()], columns=["job", "why"]),
    )


def _methods(runs: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """The runs that differ by their seed alone, under a name with the settings that tell them from others."""
    variants: dict[tuple[str, object], list[dict[str, Any]]] = {}
    for run in runs:
        name = run["name"].removesuffix(f" seed {run['seed']}")
        if source := run.get("source"):
            name = source if run["command"] == "evaluate" else f"{name} from {source}"
        variants.setdefault((name, run.get("variant", run.get("max_steps"))), []).append(run)
    settings: dict[str, list[dict[str, str]]] = {}
    for (name, _), own in variants.items():
        config = {"max_steps": own[0].get("max_steps")} | dict(flatten(read_config(Path(own[0]["folder"]))))
        settings.setdefault(name, []).append(
            {k: str(x) for k, x in config.items() if k not in ("seed", "output_dir", "threads")}
        )
    telling = {
        name: [key for key in own[0] if len({one.get(key) for one in own}) > 1] for name, own in settings.items()
    }
    labels = []
    for name, _ in variants:
        own_settings = settings[name].pop(0)
        changes = ", ".join(f"{key.rpartition('.')[2]}={own_settings.get(key, '')[-40:]}" for key in telling[name])
        labels.append(f"{name} ({changes})" if changes else name)
    return dict(zip(_numbered(labels), variants.values(), strict=True))


def _numbered(names: list[str]) -> list[str]:
    seen, numbered = Counter[str](), []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return numbered


def _rows(methods: dict[str, list[dict[str, Any]]]) -> Iterator[dict[str, Any]]:
    runs = [run for own in methods.values() for run in own]
    optimum = next((run["optimum"] for run in runs if run["optimum"] is not None), None)

    def row(method: str, kind: str, scores: list[dict[str, Any]]) -> dict[str, Any]:
        values = np.array([score["value"] for score in scores])
        value, margin = float(interquartile_mean(values)), 1.96 * scores[0]["value_se"] or np.nan
        low, high = bootstrap_interval(values) if len(values) > 1 else (value - margin, value + margin)
        regret = regret_percent(value, optimum)
        return {
            "method": method,
            "kind": kind,
            "value": value,
            "low": low,
            "high": high,
            "regret_percent": regret and round(regret, 4),  # beyond that is the solvers' error
        }

    if optimum is not None:
        yield row("optimum", "optimum", [{"value": optimum, "value_se": 0}])
    for rule in dict.fromkeys(name for run in runs for name in run["rules"]):
        scores = [run["rules"][rule] for run in runs if rule in run["rules"]]
        yield row(rule, "rule", [min(scores, key=lambda score: score["value_se"])])
    for method, own in methods.items():
        medians = {
            key: np.median([run.get(key, np.nan) for run in own]) for key in ("gap", "seconds", "simulator_steps")
        }
        yield (
            row(method, own[0]["command"], own)
            | medians
            | {"runs": len(own), "simulator_steps": int(medians["simulator_steps"]) or None}
        )
