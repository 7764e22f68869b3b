"""A comparison of runs: its tables, what is derived from them, and its page."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from policysearch.commands.statistics import FEWEST_SEEDS, chance_of_beating
from policysearch.errors import PolicySearchError
from policysearch.formats.storage import write_csv
from policysearch.numerics.compute import Array
from policysearch.reports.comparison import draw_curves, draw_further_rules, draw_ranking
from policysearch.reports.page import Page
from policysearch.runs.stored import read_curve

MOST_SEARCHES = 10  # in the curves, and the table of chances
HEADINGS = {
    "regret_percent": "regret (%)",
    "below_best_percent": "below the best known (%)",
    "simulator_steps": "steps",
    "low": "from",
    "high": "to",
}
FURTHER_RULES = "What each further rule buys"


@dataclass
class Comparison:
    """What `compare` returns. `save` writes it as a web page and CSV files.

    Attributes:
        runs: a row per run. The value of a search is that of the policy that it found.
        table: a row per problem and method, with the fixed rules, and the optimum or else the best known value.
        further_rules: a row per problem and `policy.k`, where searches of rules differ in that alone.
        missing: jobs that failed or did not finish, and run folders that cannot be read.
        policies: for the problem and method of an evaluation, the name that its policy has on all problems.

    >>> problem = ps.from_arrays([[[0, 1], [1, 0]]], [1, 4], discount=0.5)
    >>> _ = ps.save_run(ps.solve(problem))
    >>> [file.name for file in ps.compare().save("reports")]
    ['compare.html', 'compare.csv', 'runs.csv']
    """

    runs: pd.DataFrame
    table: pd.DataFrame
    further_rules: pd.DataFrame
    missing: pd.DataFrame
    policies: dict[tuple[str, str], str]

    def curves(self, problem: str) -> dict[str, list[Array]]:
        """The learning curves of a problem's best searches: for each run, rows of steps, seconds and value."""
        curves: dict[str, list[Array]] = {}
        for method, runs in self._best_searches(problem).items():
            for folder in runs["folder"]:
                with suppress(PolicySearchError):  # `missing` names it
                    curve = read_curve(Path(folder))[["simulator_steps", "seconds", "value"]]
                    curves.setdefault(method, []).append(curve.to_numpy())
        return curves

    def chances(self, problem: str) -> pd.DataFrame:
        """For a problem's best searches, the chance that a run of the row's search beats one of the column's."""
        searches = self._best_searches(problem)
        values = [runs["value"].to_numpy() for runs in searches.values()]
        rows = []
        for one in values:
            rows.append([np.nan if one is other else chance_of_beating(one, other) for other in values])
        return pd.DataFrame(rows, index=list(searches), columns=list(searches))

    def robustness(self) -> pd.DataFrame:
        """The regret of each policy that was evaluated under several models, or its value if an optimum is unknown."""
        rows = self._surest_evaluations()
        rows = rows[rows.duplicated("policy", keep=False)]
        if rows["regret_percent"].notna().all():
            table = rows.pivot(index="policy", columns="problem", values="regret_percent")
            table["worst regret (%)"] = table.max(axis=1, skipna=False)
            table = table.sort_values("worst regret (%)")
        else:
            table = rows.pivot(index="policy", columns="problem", values="value")
            table["worst value"] = table.min(axis=1, skipna=False)
            table = table.sort_values("worst value", ascending=False)
        return table.rename_axis(columns=None).reset_index()

    def caveat(self, problem: str) -> str:
        """A sentence on a problem's methods that its best known value leaves out, or nothing if there are none."""
        rows = self.table[self.table["problem"] == problem]
        left_out = rows[rows["below_best_percent"].isna() & rows["runs"].notna()]
        has_best_known = (rows["kind"] == "best known").any()
        if not has_best_known or left_out.empty:
            return ""
        return (
            f"The best known value leaves out {', '.join(left_out['method'])}: those were scored on other episodes. "
            "To compare them, give every run the same `episodes`, and `evaluate` no `seed`."
        )

    def page(self) -> Page:
        """The whole comparison as a web page."""
        page = Page("Comparison of runs")
        page.paragraph(
            "A value is the expected reward, so higher is better, and regret is its distance from the optimum. Over "
            f"several seeds it is the interquartile mean, with a 95 % interval from {FEWEST_SEEDS} seeds that differ. "
            "A single sampled value has its own interval. A search counts by the policy that it found, also where it "
            "recommends a fixed rule. Runs are never pooled if their settings, inputs or code differ; problems that "
            "share a name are then numbered, the oldest first. Where the optimum is unknown, the best known value is "
            "the highest of any run that was scored on the same episodes."
        )
        if len(self.missing):
            page.heading("Missing or failed runs")
            page.table(self.missing)
        robustness = self.robustness()
        if len(robustness):
            page.heading("What if the model is wrong?")
            page.paragraph("Each policy under each model, on the scale of the last column.")
            page.table(robustness)
        for problem, rows in self.table.groupby("problem", sort=False):
            self._add_problem(page, problem, rows)
        return page

    def save(self, folder: str | Path) -> list[Path]:
        """Write the page and the tables that have rows, and return their paths, the page first."""
        files = [self.page().save(Path(folder) / "compare.html")]
        tables = {"compare": self.table, "runs": self.runs, "robustness": self.robustness()}
        tables["further_rules"] = self.further_rules
        for name, table in tables.items():
            if len(table):
                path = Path(folder) / f"{name}.csv"
                write_csv(table, path)
                files.append(path)
        return files

    def _best_searches(self, problem: str) -> dict[str, pd.DataFrame]:
        """The runs of each of a problem's best searches, the best first."""
        ranked = self.table[(self.table["problem"] == problem) & (self.table["kind"] == "search")]
        runs = self.runs[self.runs["problem"] == problem]
        return {method: runs[runs["method"] == method] for method in ranked["method"][:MOST_SEARCHES]}

    def _surest_evaluations(self) -> pd.DataFrame:
        """For each policy and problem, the evaluation with the narrowest interval. It gains a column `policy`."""
        rows = self.table[self.table["kind"] == "evaluate"]
        keys = zip(rows["problem"], rows["method"], strict=True)
        rows = rows.assign(policy=[self.policies[key] for key in keys])
        widths = (rows["high"] - rows["low"]).fillna(np.inf)
        widths = widths.where(rows["basis"] == "sampled", 0)
        narrowest_first = widths.sort_values(kind="stable").index
        return rows.loc[narrowest_first].drop_duplicates(["policy", "problem"])

    def _add_problem(self, page: Page, problem: str, rows: pd.DataFrame) -> None:
        page.heading(problem)
        page.table(for_display(rows))
        if caveat := self.caveat(problem):
            page.paragraph(caveat)
        page.figures(draw_ranking(rows, problem), description="Every method on one scale")
        further = self.further_rules[self.further_rules["problem"] == problem]
        if len(further):
            page.paragraph(f"{FURTHER_RULES}, where k is the most that a search could use:")
            page.table(for_display(further))
            page.figures(draw_further_rules(further, rows, problem), description=FURTHER_RULES)
        if curves := self.curves(problem):
            page.figures(draw_curves(curves, rows, problem), description="Learning curves")
        chances = self.chances(problem)
        if len(chances) > 1:
            page.paragraph("The chance that a run of the row's search beats a run of the column's:")
            page.table(chances.round(2).reset_index(names="search"))


def for_display(rows: pd.DataFrame) -> pd.DataFrame:
    """One problem's rows of a comparison's table, with short headings and no empty columns."""
    return rows.drop(columns="problem").dropna(axis=1, how="all").rename(columns=HEADINGS)
