"""The figures that compare the methods on one problem. `rows` is that problem's part of the comparison's table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter, StrMethodFormatter

from policysearch.numerics.compute import Array
from policysearch.reports.footer import add_footer, keys_of
from policysearch.reports.lettering import wrap_to_width
from policysearch.reports.style import COLOURS, GREY, new_figure, styled

KIND_COLOURS = {
    "optimum": "black",
    "best known": "black",
    "rule": COLOURS[7],
    "search": COLOURS[0],
    "reduce": COLOURS[2],
}
CURVE_COLOURS = (*COLOURS[:6], "black", "#8C564B")
MOST_ROWS = 60
NARROW = 4.6  # inches; two fit across a page, and one is legible on a phone
WIDE_RANGE = 20  # % of regret, from which the ranking's scale is logarithmic above 1 %
FAR_BEHIND = 4  # times the regret of any method, from which a fixed rule is left off the scale
CURVE_POINTS = 120
STEPS, SECONDS, VALUE = range(3)  # the columns of a learning curve


def counted_rows(rows: pd.DataFrame) -> pd.Series:
    """Which rows of a table are not known to break a limit on risk."""
    return ~rows["within_limit"].isin([False]) if "within_limit" in rows else pd.Series(True, rows.index)


class RegretScale:
    """Turns values into their distance below the optimum, or below the best known value if that is unknown, in %."""

    def __init__(self, rows: pd.DataFrame) -> None:
        optima = rows["value"][rows["kind"] == "optimum"]
        tops = rows["value"][rows["kind"].isin(["optimum", "best known"])]
        self.top = tops.max() if len(tops) else rows["value"][counted_rows(rows)].max()
        unit = "%" if self.top else "value"  # nothing is a percentage of 0
        self.label = f"regret ({unit})" if len(optima) else f"below the best known ({unit})"

    def __call__(self, values: Array) -> Array:
        factor = 100 / abs(self.top) if self.top else 1
        return (self.top - values) * factor


@styled
def draw_ranking(rows: pd.DataFrame, title: str) -> Figure:
    """Each method's regret and its interval. A rule that is far behind stands at the edge, with its figure."""
    scale = RegretScale(rows)
    rows = rows[counted_rows(rows)][:MOST_ROWS]
    labels = [wrap_to_width(method, NARROW - 0.4) for method in rows["method"]]
    heights = np.cumsum([1.7 + label.count("\n") for label in labels])  # in lines of text
    figure = new_figure(title, width=NARROW, height=1.1 + 0.19 * heights[-1])
    axes = figure.subplots()
    regrets = scale(rows["value"].to_numpy())
    lows, highs = scale(rows["high"].to_numpy()), scale(rows["low"].to_numpy())
    left, right = _shown_range(rows, regrets, lows, highs)
    is_wide = right > WIDE_RANGE and scale.top
    if is_wide:
        axes.set_xscale("symlog", linthresh=1)
        left = min(0, np.fmin(regrets, lows).min()) - 0.3
        right *= 1.3
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:z,g}"))
    colours = [KIND_COLOURS.get(kind, COLOURS[1]) for kind in rows["kind"]]
    axes.hlines(heights, left, right, colors=GREY, linewidth=0.6)
    axes.hlines(heights, lows, highs, colors=colours, linewidth=2.5)
    for label, height, regret, colour in zip(labels, heights, regrets, colours, strict=True):
        is_beyond = regret > right
        axes.plot(min(regret, right), height, ">" if is_beyond else "o", color=colour, clip_on=False)
        axes.annotate(label, (left, height), (0, 5), textcoords="offset points")
        if is_beyond:
            box = {"facecolor": "white", "linewidth": 0, "pad": 1}
            place: Any = {"textcoords": "offset points", "ha": "right", "va": "center", "bbox": box}
            axes.annotate(f"{regret:,.4g}", (right, height), (-7, -1), **place)
    axes.set(
        xlabel=f"{scale.label}, with any 95 % intervals", xlim=(left, right), ylim=(heights[-1] + 0.8, 0), yticks=[]
    )
    axes.spines["left"].set_visible(False)
    return figure


def _shown_range(rows: pd.DataFrame, regrets: Array, lows: Array, highs: Array) -> tuple[float, float]:
    """It holds every method that was run, and the fixed rules that are not far behind those."""
    is_rule = (rows["kind"] == "rule").to_numpy()
    ends = np.fmax(regrets, highs)
    worst_method = ends[~is_rule].max(initial=0) or ends[is_rule & (ends > 0)].min(initial=np.inf)
    right = ends[ends <= FAR_BEHIND * worst_method].max(initial=0)
    left = min(0, np.fmin(regrets, lows).min())
    margin = 0.06 * (right - left) or 1
    return left - margin, right + margin


@styled
def draw_curves(curves: Mapping[str, Sequence[Array]], rows: pd.DataFrame, by_seconds: bool) -> Figure:
    """Each search's regret against its steps or its seconds. `curves` has each method's runs' learning curves."""
    scale = RegretScale(rows)
    figure = new_figure(f"Progress by {'time' if by_seconds else 'simulator steps'}", width=NARROW, height=3.6)
    axes = figure.subplots()
    axes.set_yscale("symlog", linthresh=1)
    for i, (method, runs) in enumerate(curves.items()):
        grid, values = _on_one_grid(runs, SECONDS if by_seconds else STEPS)
        low, median, high = np.quantile(scale(values), [0.25, 0.5, 0.75], axis=0)
        colour = CURVE_COLOURS[i % len(CURVE_COLOURS)]
        linestyle = "-" if i < len(CURVE_COLOURS) else ":"
        axes.plot(grid, median, color=colour, linestyle=linestyle, label=method, marker="o", markevery=[-1])
        axes.fill_between(grid, low, high, color=colour, alpha=0.13, linewidth=0)
    best_rule = _best_rule(rows)
    for name, regret in zip(best_rule["method"], scale(best_rule["value"]), strict=True):
        if regret <= FAR_BEHIND * axes.get_ylim()[1]:
            axes.axhline(regret, color=COLOURS[7], linestyle="--", linewidth=1, label=f"the rule {name}")
    axes.grid(alpha=0.25)
    axes.set(xlabel="seconds" if by_seconds else "simulator steps", ylabel=scale.label)
    if by_seconds:
        axes.set_xscale("log")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}") if by_seconds else EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    _set_regret_ticks(axes.yaxis, *axes.get_ylim())
    add_footer(figure, keys_of(figure), ["The median of the seeds, and their middle half."])
    return figure


def _best_rule(rows: pd.DataFrame) -> pd.DataFrame:
    """One row, or none."""
    return rows[(rows["kind"] == "rule") & counted_rows(rows)][:1]


@styled
def draw_further_rules(further: pd.DataFrame, rows: pd.DataFrame, title: str) -> Figure:
    """Regret against the most rules that a search could use. `further` has the columns `k` and `value`."""
    scale = RegretScale(rows)
    figure = new_figure(f"{title}: what each further rule buys", width=NARROW, height=3.6)
    axes = figure.subplots()
    axes.plot(further["k"], scale(further["value"]), "o-", color=COLOURS[0], label="searched rules")
    best_rule = _best_rule(rows)
    for name, regret in zip(best_rule["method"], scale(best_rule["value"]), strict=True):
        if regret <= 3 * scale(further["value"]).max():  # one far above would flatten the curve
            axes.axhline(regret, color=COLOURS[7], linestyle="--", linewidth=1, label=f"the rule {name}")
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(xlabel="the most rules, k", ylabel=scale.label, xticks=further["k"])
    axes.grid(alpha=0.25)
    add_footer(figure, keys_of(figure))
    return figure


def _on_one_grid(runs: Sequence[Array], column: int) -> tuple[Array, Array]:
    """A grid of steps or seconds, and (runs, points): each run's latest value, or NaN before its first."""
    end = max(run[-1, column] for run in runs)
    is_logarithmic = column == SECONDS and end > 0
    grid = np.geomspace(end / 50, end, CURVE_POINTS) if is_logarithmic else np.linspace(0, end, CURVE_POINTS)
    values = []
    for run in runs:
        latest = np.searchsorted(run[:, column], grid, side="right") - 1
        values.append(np.where(latest >= 0, run[latest, VALUE], np.nan))
    return grid, np.array(values)


def _set_regret_ticks(axis: Axis, low: float, high: float) -> None:
    ticks = np.array([-10, -1, -0.5, 0, 0.5, 1, 2, 5, 10, 20, 50, 100, 300, *10.0 ** np.arange(3, 9)])
    inside = ticks[(ticks >= low) & (ticks <= high)]
    axis.set_ticks(inside if len(inside) > 2 else MaxNLocator(5).tick_values(low, high)[1:-1])
    axis.set_major_formatter(StrMethodFormatter("{x:z,g}"))
