"""The figure of what will happen: each measure by year, with a line and a band for each policy."""

import math
import textwrap
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from policysearch.core.risk import RiskLimit
from policysearch.reports.footer import Key, add_footer
from policysearch.reports.style import COLOURS, add_panels, new_figure, styled
from policysearch.simulation.outlook import ENDED, EVER_IN_EVENT

MOST_PANELS = 8
MOST_BANDS = 3  # further policies get only a line
LINE_COLOURS = (COLOURS[0], COLOURS[3], COLOURS[2], COLOURS[4], COLOURS[1], COLOURS[5], COLOURS[7])
DASHES = ("-", "--", "-.", (0, (4, 1, 1, 1, 1, 1)))  # so that a print in grey tells them apart
KEY = "Lines are means, and bands hold 8 of 10 futures."


@styled
def draw_outlook(outlook: pd.DataFrame, title: str, risk: RiskLimit | None = None) -> Figure:
    """A panel for each of the `shown_measures`. `outlook` is as in outlook.csv."""
    measures = shown_measures(outlook, risk)
    columns = min(2, len(measures))
    rows = math.ceil(len(measures) / columns)
    figure = new_figure(title, height=0.5 + (2.1 if rows > 1 else 2.8) * rows)
    for axes, measure in zip(add_panels(figure, len(measures), columns), measures, strict=True):
        _draw_panel(axes, outlook, measure, risk)
    add_footer(figure, _keys(outlook), [KEY])
    return figure


@styled
def draw_measure(outlook: pd.DataFrame, measure: str, risk: RiskLimit | None = None) -> Figure:
    """One panel on its own, narrow enough for a phone."""
    figure = new_figure(measure, width=4.4, height=2.8)
    axes = figure.add_subplot()
    _draw_panel(axes, outlook, measure, risk)
    axes.set_title("")
    add_footer(figure, _keys(outlook))
    return figure


def shown_measures(outlook: pd.DataFrame, risk: RiskLimit | None, most: int = MOST_PANELS) -> list[str]:
    """Those that change, in their order. Of too many, the first and the last few, and always that of the risk."""
    by_measure = outlook.groupby("measure", sort=False)
    changes = by_measure["mean"].max() != by_measure["mean"].min()
    means = {measure: tuple(rows["mean"]) for measure, rows in by_measure}
    repeats = {other for one, other in pairwise(means) if _are_complements(means[one], means[other])}
    distinct = [measure for measure in changes.index[changes] if measure not in ("reward", *repeats)]
    if "reward" in means and means["reward"] not in [means[measure] for measure in distinct]:
        distinct.append("reward")
    if len(distinct) <= most:
        return distinct or list(means)[:1]
    at_risk = [risk.variable] if risk and risk.variable in distinct else []
    kept = list(dict.fromkeys([*at_risk, *distinct[:2], *distinct[-3:], *distinct]))[:most]
    return [measure for measure in distinct if measure in kept]


def _are_complements(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    """As the chances of a variable's two categories are."""
    return len(one) == len(other) and np.allclose(np.add(one, other), 1)


def _look(position: int) -> dict[str, Any]:
    colour = LINE_COLOURS[position % len(LINE_COLOURS)]
    return {"color": colour, "linestyle": DASHES[min(position, 3)], "linewidth": 2.2 if position == 0 else 1.4}


def _keys(outlook: pd.DataFrame) -> list[Key]:
    return [(Line2D([], [], **_look(position)), name) for position, name in enumerate(outlook["policy"].unique())]


def _draw_panel(axes: Axes, outlook: pd.DataFrame, measure: str, risk: RiskLimit | None) -> None:
    own = outlook[outlook["measure"] == measure]
    for position, policy in enumerate(outlook["policy"].unique()):
        path = own[own["policy"] == policy]
        if path.empty and measure == ENDED:  # none of its futures did
            path = own.drop_duplicates("year").assign(mean=0.0)
        marker = "o" if len(path) == 1 else None
        axes.plot(path["year"], path["mean"], marker=marker, zorder=9 - position / 10, **_look(position))
        if position < MOST_BANDS:
            colour = LINE_COLOURS[position]
            axes.fill_between(path["year"], path["low"], path["high"], color=colour, alpha=0.15, linewidth=0)
    if risk and measure == risk.variable:
        for level in (risk.below, risk.above):
            if level is not None:
                axes.axhline(level, color="black", linewidth=0.9, linestyle=":")
    if risk and risk.limit is not None and measure == EVER_IN_EVENT.format(risk.event):
        axes.axhline(risk.limit, color="black", linewidth=0.9, linestyle=":")
    if own["low"].isna().all():  # a chance
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(bottom=0)
    axes.set_title(textwrap.fill(measure, 32, max_lines=2, placeholder="…"))
    axes.set_xlabel("year")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.margins(x=0.01)
