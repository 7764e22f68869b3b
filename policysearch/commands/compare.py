"""`compare`: every run in an output folder, problem by problem."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from policysearch.commands.statistics import FEWEST_SEEDS, chance_of_beating, interquartile_mean, seed_interval
from policysearch.errors import PolicySearchError
from policysearch.formats.storage import write_csv
from policysearch.numerics.compute import Array
from policysearch.reports.comparison import draw_curves, draw_ranking
from policysearch.reports.page import Page
from policysearch.runs.config import flatten
from policysearch.runs.results import regret_percent
from policysearch.runs.stored import open_runs, read_config, read_curve, read_provenance, run_folders
from policysearch.runs.sweeps import job_key, unfinished_jobs

FIGURES = [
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
COLUMNS = [
    "problem",
    "method",
    "kind",
    "runs",
    "value",
    "basis",
    "low",
    "high",
    "regret_percent",
    "gap",
    "simulator_steps",
    "seconds",
]
MOST_TELLING = 3  # settings in a method's name
MOST_RIVALS = 10  # in the curves, and the table of chances
HEADINGS = {"regret_percent": "regret (%)", "simulator_steps": "steps", "low": "from", "high": "to"}


Run = dict[str, Any]  # a result, with its folder and label


@dataclass
class Comparison:
    runs: pd.DataFrame  # a row per run; the value of a search is that of the policy that it found
    table: pd.DataFrame  # a row per problem and method, with the fixed rules and the optimum
    missing: pd.DataFrame  # jobs that failed or did not finish, and run folders that cannot be read
    policies: dict[
        tuple[str, str], str
    ]  # for the problem and method of an evaluation, its policy's name on all problems

    def curves(self, problem: str) -> dict[str, list[Array]]:
        """For the best searches, each run's rows of steps, seconds and value."""
        curves: dict[str, list[Array]] = {}
        for method, runs in self._searches(problem).items():
            for folder in runs["folder"]:
                with suppress(PolicySearchError):  # `missing` names it
                    curves.setdefault(method, []).append(read_curve(Path(folder)).to_numpy()[:, :3])
        return {method: own for method, own in curves.items() if own}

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
        rows = rows.assign(method=[self.policies[key] for key in zip(rows["problem"], rows["method"], strict=True)])
        doubt = (rows["high"] - rows["low"]).fillna(np.inf).where(rows["basis"] == "sampled", 0)
        rows = rows.loc[doubt.sort_values(kind="stable").index].drop_duplicates(["method", "problem"])  # the surest
        rows = rows[rows.duplicated("method", keep=False)]
        exact = rows["regret_percent"].notna().all()
        table = rows.pivot(index="method", columns="problem", values="regret_percent" if exact else "value")
        table["worst regret (%)" if exact else "worst value"] = (
            table.max(axis=1, skipna=False) if exact else table.min(axis=1, skipna=False)
        )
        return (
            table.sort_values(table.columns[-1], ascending=exact)
            .rename_axis(index="policy", columns=None)
            .reset_index()
        )

    def page(self) -> Page:
        page = Page("Comparison of runs")
        page.paragraph(
            "A value is the expected reward, so higher is better, and regret is its distance from the optimum. Over "
            f"several seeds it is the interquartile mean, with a 95 % interval from {FEWEST_SEEDS} seeds that differ. "
            "A single sampled value has its own interval. A search counts by the policy that it found, also where it "
            "recommends a fixed rule. Runs are never pooled if their settings, inputs or code differ; problems that "
            "share a name are then numbered, the oldest first."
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
    stored, damaged = open_runs(folders)
    missing = unfinished | {(str(folder),): why for folder, why in damaged.items()}
    problems: dict[str, dict[object, Run]] = {}
    for folder, result in stored:
        run = _as_run(folder, result, missing)
        same = run["variant"], run["seed"], run["value"], run.get("source")  # one run, under two names of its problem
        problems.setdefault(run["problem_fingerprint"], {}).setdefault(same, run)
    if not problems and not missing:
        raise PolicySearchError(f"There are no runs in {place}; run `policysearch search` first, or name their folder.")
    _name_policies([run for runs in problems.values() for run in runs.values() if run["command"] == "evaluate"])
    titles = _numbered([min((run["title"] for run in runs.values()), key=len) for runs in problems.values()])
    listed = []
    rows = list[dict[str, Any]]()
    policies = {}
    for title, runs in sorted(zip(titles, problems.values(), strict=True)):
        methods = _methods(list(runs.values()))
        own_rows = (row | dict[str, Any](problem=title) for row in _rows(methods))
        rows += sorted(own_rows, key=lambda row: (row["kind"] != "optimum", -row["value"]))
        for method, own in methods.items():
            listed += [[title, method, run["command"], *map(run.get, FIGURES), run["folder"]] for run in own]
            policies[title, method] = own[0]["label"]
    kinds = {"runs": "Int64", "simulator_steps": "Int64", "regret_percent": float, "low": float, "high": float}
    return Comparison(
        runs=pd.DataFrame(listed, columns=["problem", "method", "kind", *FIGURES, "folder"]),
        table=pd.DataFrame(rows, columns=COLUMNS).astype(kinds),
        missing=pd.DataFrame([(" ".join(job), why) for job, why in missing.items()], columns=["job", "why"]),
        policies=policies,
    )


def _as_run(folder: Path, result: Run, missing: dict[tuple[str, ...], str]) -> Run:
    """A search counts by its own policy. The run's job is struck from `missing`, and any damaged part is added."""
    own = {key.removeprefix("searched_"): value for key, value in result.items() if key.startswith("searched_")}
    run = result | own | {"folder": str(folder), "recommended_value": result["value"]}
    run["label"] = run["name"].removesuffix(f" seed {run['seed']}")
    if source := run.get("source"):
        run["label"] = source if run["command"] == "evaluate" else f"{run['label']} from {source}"
    parts: dict[Any, Any] = {}
    for read in (read_provenance, read_config, *[read_curve] * (run["command"] == "search")):
        try:
            parts[read] = read(folder)
        except PolicySearchError as error:
            missing[str(folder), read.__name__.removeprefix("read_")] = str(error)
    missing.pop((run["command"], *job_key(parts.get(read_provenance, {}).get("overrides", []))), None)
    if "settings" not in run:  # format 1 has them only as the config
        config = flatten(parts.get(read_config, {}))
        run["settings"] = {
            key: x for key, x in config if not key.startswith(("seed", "output_dir", "threads", "problem"))
        }
    return run


def _name_policies(evaluations: list[Run]) -> None:
    """Give each evaluated policy one label, which is the same under every problem."""
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in evaluations:
        groups.setdefault((run["label"], run["policy_id"]), []).append(run)
    for label, runs in zip(_labels(list(groups.values()), of_policy=True), groups.values(), strict=True):
        for run in runs:
            run["label"] = label


def _methods(runs: list[Run]) -> dict[str, list[Run]]:
    """The runs that differ by their seed alone, under a name with the settings that tell them from others."""
    variants: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        variants.setdefault((run["label"], run["variant"]), []).append(run)
    return dict(zip(_labels(list(variants.values())), variants.values(), strict=True))


def _labels(groups: list[list[Run]], of_policy: bool = False) -> list[str]:
    """Each group's label, with the settings in which it differs from the others of that label."""
    seen: dict[str, dict[str, set[str]]] = {}
    for run, *_ in groups:
        for key, value in run["settings"].items():
            if key.startswith("policy") or not of_policy:
                seen.setdefault(run["label"], {}).setdefault(key, set()).add(str(value))
    labels = []
    for run, *_ in groups:
        telling = [key for key, values in seen.get(run["label"], {}).items() if len(values) > 1]
        changes = [f"{key.rpartition('.')[2]}={str(run['settings'].get(key, ''))[-40:]}" for key in telling]
        changes[MOST_TELLING:] = ["..."] * (len(changes) > MOST_TELLING)
        labels.append(f"{run['label']} ({', '.join(changes)})" if changes else run["label"])
    return _numbered(labels)


def _numbered(names: list[str]) -> list[str]:
    seen, numbered = Counter[str](), []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return numbered


def _rows(methods: dict[str, list[Run]]) -> Iterator[dict[str, Any]]:
    runs = [run for own in methods.values() for run in own]
    optimum = next((run["optimum"] for run in runs if run["optimum"] is not None), None)

    def row(method: str, kind: str, scores: list[Run]) -> dict[str, Any]:
        values = np.array([score["value"] for score in scores])
        value = float(interquartile_mean(values))
        low, high = scores[0].get("value_low"), scores[0].get("value_high")
        if len(values) > 1:
            low, high = seed_interval(values) or (None, None)
        if high is not None and optimum is not None:
            high = min(high, max(optimum, value))
        regret = regret_percent(value, optimum)
        return {
            "method": method,
            "kind": kind,
            "value": value,
            "basis": scores[0]["basis"],
            "low": low,
            "high": high,
            "regret_percent": regret and round(regret, 4),  # beyond that is the solvers' error
        }

    if optimum is not None:
        basis = "estimated" if any(run.get("estimated_model") for run in runs) else "exact"
        yield row("optimum", "optimum", [{"value": optimum, "basis": basis}])
    for rule in dict.fromkeys(name for run in runs for name in run["rules"]):
        scores = [run["rules"][rule] for run in runs if rule in run["rules"]]
        yield row(rule, "rule", [min(scores, key=lambda score: (score["basis"] == "sampled", score["value_se"]))])
    for method, own in methods.items():
        medians = {
            key: np.median([run.get(key, np.nan) for run in own]) for key in ("gap", "seconds", "simulator_steps")
        }
        yield (
            row(method, own[0]["command"], own)
            | medians
            | {"runs": len(own), "simulator_steps": int(medians["simulator_steps"]) or None}
        )
