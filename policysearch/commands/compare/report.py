"""A comparison of runs: its tables, what is derived from them, and its page."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from policysearch.commands.compare.problem_page import MEANINGS, add_best_policy, add_report_links, whether_apart
from policysearch.commands.compare.sensitivity import Series
from policysearch.commands.statistics import chance_of_beating
from policysearch.digest import digest
from policysearch.errors import PolicySearchError
from policysearch.formats.storage import write_csv
from policysearch.numerics.compute import Array
from policysearch.reports.comparison import counted_rows, draw_curves, draw_further_rules, draw_ranking
from policysearch.reports.figures import Drawings, Figures, draw_named
from policysearch.reports.page import Page
from policysearch.reports.sensitivity import draw_limits, draw_sensitivity
from policysearch.runs.folder import save_figure, slug
from policysearch.runs.stored import read_curve

MOST_SEARCHES = 10  # in the curves, and the table of chances
PROVED = "proved within the limit"
HEADINGS = {
    "regret_percent": "regret (%)",
    "below_best_percent": "below the best known (%)",
    "simulator_steps": "steps",
    "low": "from",
    "high": "to",
    "within_limit": PROVED,
    "difference_low": "its low",
    "difference_high": "its high",
    "best_rule": "best rule",
}
FIRST_COLUMNS = ("method", "value", "regret (%)", "below the best known (%)", "risk", PROVED)
FURTHER_RULES = "What each further rule buys"


@dataclass(repr=False)
class Comparison:
    """What `compare` returns. `save` writes it as a web page and CSV files.

    Attributes:
        runs: a row per run, with a column for each swept setting. A search's value is that of its own policy.
        table: a row per problem and method, with the fixed rules, and the optimum or else the best known value.
        further_rules: a row per problem and `policy.k`, where searches of rules differ in that alone.
        missing: jobs that failed or did not finish, and run folders that cannot be read.
        policies: for the problem and method of an evaluation, the name that its policy has on all problems.
        series: each method's runs across the levels of a swept setting of the problem; see `sensitivity`.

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
    series: list[Series] = field(default_factory=list)

    @property
    def sensitivity(self) -> pd.DataFrame:
        """A row for each level of each swept setting, with the value's `difference` from the level before."""
        return (
            pd.concat([series.as_rows() for series in self.series], ignore_index=True)
            if self.series
            else pd.DataFrame()
        )

    def plot(self, name: str | None = None) -> Figures | Figure:
        """All its matplotlib figures by name, or the one with this name."""
        drawings: Drawings = {}
        for series in self.series:
            drawings |= _series_figures(series)
        for problem in self.table["problem"].unique():
            drawings |= self._problem_figures(problem)
        return draw_named(drawings, name)

    def __repr__(self) -> str:
        return repr(self.table.dropna(axis=1, how="all"))

    def _repr_html_(self) -> str:
        page = Page("")
        for series in self.series:
            _add_series_table(page, series, level=4)
        for problem, rows in self.table.groupby("problem", sort=False):
            page.heading(problem, level=4)
            page.table(for_display(rows))
        return page.fragment()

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
        if not counted_rows(rows).all():
            table[f"models where not {PROVED}"] = (~counted_rows(rows)).groupby(rows["policy"]).sum()
        return table.rename_axis(columns=None).reset_index()

    def caveat(self, problem: str) -> str:
        """A sentence on a problem's methods that its best known value leaves out, or nothing if there are none."""
        rows = self.table[self.table["problem"] == problem]
        left_out = rows[rows["below_best_percent"].isna() & rows["runs"].notna() & counted_rows(rows)]
        has_best_known = (rows["kind"] == "best known").any()
        if not has_best_known or left_out.empty:
            return ""
        return (
            f"The best known value leaves out {', '.join(left_out['method'])}: those were scored on other episodes. "
            "To compare them, give every run the same `episodes`, and `evaluate` no `seed`."
        )

    def page(self, folder: Path | None = None) -> Page:
        """The whole comparison as a web page. Its links to reports lead from `folder`, if that is given."""
        page = Page("Comparison of runs")
        page.paragraph(
            "Higher values are better; the columns are explained at the end. Runs are pooled only if they differ by "
            "their seed alone. Problems that share a name but not their content are numbered, the oldest first."
        )
        for series in self.series:
            _add_series_table(page, series, level=2)
            _add_figures(page, _series_figures(series))
        if len(self.missing):
            page.heading("Missing or failed runs")
            page.table(self.missing)
        robustness = self.robustness()
        if len(robustness):
            page.heading("What if the model is wrong?")
            page.paragraph("Each policy under each model, on the scale of the worst.")
            page.table(robustness)
        for problem, rows in self.table.groupby("problem", sort=False):
            self._add_problem(page, problem, rows, folder)
        page.heading("What the columns mean")
        page.terms(MEANINGS)
        return page

    def save(self, folder: str | Path) -> list[Path]:
        """Write the page and the tables that have rows, and return their paths, the page first."""
        files = [self.page(Path(folder).absolute()).save(Path(folder) / "compare.html")]
        tables = {"compare": self.table, "runs": self.runs, "robustness": self.robustness()}
        tables |= {"further_rules": self.further_rules, "sensitivity": self.sensitivity}
        for name, table in tables.items():
            if len(table):
                path = Path(folder) / f"{name}.csv"
                write_csv(table, path)
                files.append(path)
        for series in self.series:
            for name, draw in _series_figures(series).items():
                path = Path(folder) / "sensitivity" / f"{slug(name)[:70]}-{digest(name)[:6]}.png"
                path.parent.mkdir(exist_ok=True)
                save_figure(draw, path)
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

    def _problem_figures(self, problem: str) -> Drawings:
        rows = self.table[self.table["problem"] == problem]
        further = self.further_rules[self.further_rules["problem"] == problem]
        figures: Drawings = {}
        if counted_rows(rows).any():
            figures[f"{problem}: ranking"] = partial(draw_ranking, rows, "Every method on one scale")
        if len(further):
            figures[f"{problem}: further rules"] = partial(draw_further_rules, further, rows, problem)
        if (curves := self.curves(problem)) and figures:
            figures[f"{problem}: progress by steps"] = partial(draw_curves, curves, rows, by_seconds=False)
            figures[f"{problem}: progress by time"] = partial(draw_curves, curves, rows, by_seconds=True)
        return figures

    def _add_problem(self, page: Page, problem: str, rows: pd.DataFrame, folder: Path | None) -> None:
        runs = self.runs[self.runs["problem"] == problem]
        page.heading(problem)
        page.table(for_display(rows))
        for sentence in filter(None, (whether_apart(rows), self.caveat(problem))):
            page.paragraph(sentence)
        add_report_links(page, runs, folder)
        add_best_policy(page, runs)
        further = self.further_rules[self.further_rules["problem"] == problem]
        if len(further):
            page.heading(FURTHER_RULES, level=3)
            page.table(for_display(further))
        if rows["runs"].count() > 1 or "search" in set(rows["kind"]):  # a lone solution needs no ranking
            page.heading("The methods side by side", level=3)
            _add_figures(page, self._problem_figures(problem))
        chances = self.chances(problem)
        if len(chances) > 1:
            page.paragraph("The chance that a run of the row's search beats a run of the column's:")
            numbers = range(1, len(chances) + 1)
            names = [f"{number}. {name}" for number, name in zip(numbers, chances.index, strict=True)]
            page.table(chances.round(2).set_axis(names).set_axis(numbers, axis=1).reset_index(names="search"))


def _series_figures(series: Series) -> Drawings:
    figures: Drawings = {series.title: partial(draw_sensitivity, series.table, series.setting, series.method)}
    limits = series.limits.loc[:, series.limits.count() > 1]
    if len(limits.columns):
        figures[f"{series.title}: limits"] = partial(draw_limits, series.table, limits, series.setting)
    return figures


def _add_series_table(page: Page, series: Series, level: int) -> None:
    page.heading(series.title, level)
    page.table(series_for_display(series))
    page.items(series.verdicts)


def _add_figures(page: Page, figures: Drawings) -> None:
    page.figures(*(draw() for draw in figures.values()), description=list(figures))


def series_for_display(series: Series) -> pd.DataFrame:
    """With short headings, and without the columns that say nothing."""
    table = series.table.assign(level=["none" if level is None else level for level in series.table["level"]])
    if table["optimum"].equals(table["value"]):
        table = table.drop(columns="optimum")
    order = ["level", "value", "difference", "difference_low", "difference_high", "risk", "low", "high"]
    table = table[[*order, *table.columns.drop(order)]].dropna(axis=1, how="all")
    return table.rename(columns=HEADINGS | {"level": series.setting.removeprefix("problem.")})


def for_display(rows: pd.DataFrame) -> pd.DataFrame:
    """One problem's rows of a comparison's table, with short headings, no empty columns, and the value first."""
    table = rows.drop(columns="problem").dropna(axis=1, how="all").rename(columns=HEADINGS)
    if PROVED in table:
        table[PROVED] = table[PROVED].map({True: "yes", False: "no"})
    first = [column for column in FIRST_COLUMNS if column in table] if "method" in table else []
    return table[[*first, *table.columns.drop(first)]]
