"""The figures that compare the methods on one problem. `rows` is that problem's part of the comparison's table."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, StrMethodFormatter

from policysearch.numerics.compute import Array
from policysearch.reports.style import COLOURS, new_figure, styled

KIND_COLOURS = {
    "optimum": "black",
    "best known": "black",
    "rule": COLOURS[7],
    "search": COLOURS[0],
    "reduce": COLOURS[2],
}
CURVE_COLOURS = (*COLOURS[:6], "black", "#8C564B")
MOST_ROWS = 60
CURVE_POINTS = 120
STEPS, SECONDS, VALUE = range(3)  # the columns of a learning curve


class RegretScale:
    """Turns values into their distance below the optimum, or below the best known value if that is unknown, in %."""

    def __init__(self, rows: pd.DataFrame) -> None:
        optima = rows["value"][rows["kind"] == "optimum"]
        tops = rows["value"][rows["kind"].isin(["optimum", "best known"])]
        self.top = tops.max() if len(tops) else rows["value"].max()
        unit = "%" if self.top else "value"  # nothing is a percentage of 0
        self.label = f"regret ({unit})" if len(optima) else f"below the best known ({unit})"

    def __call__(self, values: Array) -> Array:
        factor = 100 / abs(self.top) if self.top else 1
        return (self.top - values) * factor


@styled
def draw_ranking(rows: pd.DataFrame, title: str) -> Figure:
    """Each method's regret and its interval, on an axis that is logarithmic above 1 %."""
    scale = RegretScale(rows)
    rows = rows[:MOST_ROWS]
    figure = new_figure(title, width=9, height=1.3 + 0.26 * len(rows))
    axes = figure.subplots()
    heights = np.arange(len(rows))
    colours = [KIND_COLOURS.get(kind, COLOURS[1]) for kind in rows["kind"]]
    axes.set_xscale("symlog", linthresh=1)
    axes.hlines(heights, scale(rows["high"]), scale(rows["low"]), colors=colours, linewidth=2)
    axes.scatter(scale(rows["value"]), heights, c=colours, zorder=3)
    axes.set_yticks(heights, [textwrap.shorten(method, 70, placeholder="…") for method in rows["method"]])
    axes.set(xlabel=f"{scale.label}, with 95 % intervals", ylim=(len(rows) - 0.5, -0.5))
    _set_regret_ticks(axes.xaxis, *axes.get_xlim())
    axes.grid(alpha=0.25)
    return figure


@styled
def draw_curves(curves: Mapping[str, Sequence[Array]], rows: pd.DataFrame, title: str) -> Figure:
    """Each search's regret against steps and against seconds. `curves` has each method's runs' learning curves."""
    scale = RegretScale(rows)
    figure = new_figure(f"{title}: the median of the seeds, and their middle half", width=11, height=5.2)
    by_steps, by_seconds = figure.subplots(1, 2, sharey=True)
    best_rule = rows[rows["kind"] == "rule"][:1]
    for axes, column in ((by_steps, STEPS), (by_seconds, SECONDS)):
        axes.set_yscale("symlog", linthresh=1)
        for i, (method, runs) in enumerate(curves.items()):
            grid, values = _on_one_grid(runs, column)
            low, median, high = np.quantile(scale(values), [0.25, 0.5, 0.75], axis=0)
            colour = CURVE_COLOURS[i % len(CURVE_COLOURS)]
            linestyle = "-" if i < len(CURVE_COLOURS) else ":"
            axes.plot(grid, median, color=colour, linestyle=linestyle, label=method[:60])
            axes.fill_between(grid, low, high, color=colour, alpha=0.13, linewidth=0)
        for name, value in zip(best_rule["method"], best_rule["value"], strict=True):
            axes.axhline(scale(value), color=COLOURS[7], linestyle="--", linewidth=1, label=f"the rule {name}")
        axes.grid(alpha=0.25)
    by_steps.set(xlabel="simulator steps", ylabel=scale.label)
    by_seconds.set(xlabel="seconds", xscale="log")
    by_steps.xaxis.set_major_formatter(EngFormatter())
    by_seconds.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    _set_regret_ticks(by_steps.yaxis, *by_steps.get_ylim())
    figure.legend(*by_steps.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


@styled
def draw_further_rules(further: pd.DataFrame, rows: pd.DataFrame, title: str) -> Figure:
    """Regret against the most rules that a search could use. `further` has the columns `k` and `value`."""
    scale = RegretScale(rows)
    figure = new_figure(f"{title}: what each further rule buys", width=7, height=4)
    axes = figure.subplots()
    axes.plot(further["k"], scale(further["value"]), "o-", color=COLOURS[0], label="searched rules")
    best_rule = rows[rows["kind"] == "rule"][:1]
    for name, regret in zip(best_rule["method"], scale(best_rule["value"]), strict=True):
        if regret <= 3 * scale(further["value"]).max():  # one far above would flatten the curve
            axes.axhline(regret, color=COLOURS[7], linestyle="--", linewidth=1, label=f"the rule {name}")
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(xlabel="the most rules, k", ylabel=scale.label, xticks=further["k"])
    axes.grid(alpha=0.25)
    axes.legend()
    return figure


def _on_one_grid(runs: Sequence[Array], column: int) -> tuple[Array, Array]:
    """A grid of steps or seconds, and each run's latest value at each point of it, with shape (runs, points)."""
    end = max(run[-1, column] for run in runs)
    is_logarithmic = column == SECONDS and end > 0
    grid = np.geomspace(end / 50, end, CURVE_POINTS) if is_logarithmic else np.linspace(0, end, CURVE_POINTS)
    values = []
    for run in runs:
        latest = np.searchsorted(run[:, column], grid, side="right") - 1
        values.append(run[latest.clip(0), VALUE])
    return grid, np.array(values)


def _set_regret_ticks(axis: Axis, low: float, high: float) -> None:
    ticks = np.array([-10, -1, -0.5, 0, 0.5, 1, 2, 5, 10, 20, 50, 100, 300, *10.0 ** np.arange(3, 9)])
    inside = ticks[(ticks >= low) & (ticks <= high)]
    axis.set_ticks(inside if len(inside) > 2 else MaxNLocator(5).tick_values(low, high)[1:-1])
    axis.set_major_formatter(StrMethodFormatter("{x:z,g}"))
