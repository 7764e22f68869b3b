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

KINDS = {"optimum": "black", "rule": COLOURS[7], "search": COLOURS[0], "reduce": COLOURS[2]}
MOST_ROWS = 60


class Scale:
    """Regret where the optimum is known, and else the distance from the best value. It is logarithmic above 1 %."""

    def __init__(self, rows: pd.DataFrame) -> None:
        known = rows["kind"] == "optimum"
        self.top = rows["value"][known].max() if known.any() else rows["value"].max()
        unit = "%" if self.top else "value"
        self.label = f"regret ({unit})" if known.any() else f"behind the best method ({unit})"

    def __call__(self, values: Array) -> Array:
        return (self.top - values) * (100 / abs(self.top) if self.top else 1)


@styled
def draw_ranking(rows: pd.DataFrame, title: str) -> Figure:
    scale, rows = Scale(rows), rows[:MOST_ROWS]
    figure = new_figure(title, 9, 1.3 + 0.26 * len(rows))
    axes, places = figure.subplots(), np.arange(len(rows))
    colours = [KINDS.get(kind, COLOURS[1]) for kind in rows["kind"]]
    axes.set_xscale("symlog", linthresh=1)
    axes.hlines(places, scale(rows["high"]), scale(rows["low"]), colours, linewidth=2)
    axes.scatter(scale(rows["value"]), places, c=colours, zorder=3)
    axes.set_yticks(places, [textwrap.shorten(method, 70, placeholder="…") for method in rows["method"]])
    axes.set(xlabel=f"{scale.label}, with 95 % intervals", ylim=(len(rows) - 0.5, -0.5))
    _mark(axes.xaxis, *axes.get_xlim())
    axes.grid(alpha=0.25)
    return figure


@styled
def draw_curves(curves: Mapping[str, Sequence[Array]], rows: pd.DataFrame, title: str) -> Figure:
    scale, figure = Scale(rows), new_figure(f"{title}: the median of the seeds, and their middle half", 11, 5.2)
    panels, rules = figure.subplots(1, 2, sharey=True), rows[rows["kind"] == "rule"][:1]
    for column, axes in enumerate(panels):
        axes.set_yscale("symlog", linthresh=1)
        for i, (method, runs) in enumerate(curves.items()):
            end = max(run[-1, column] for run in runs)
            grid = np.geomspace(end / 50, end, 120) if column and end else np.linspace(0, end, 120)
            held = [run[(np.searchsorted(run[:, column], grid, "right") - 1).clip(0), 2] for run in runs]
            low, middle, high = np.quantile(scale(np.array(held)), [0.25, 0.5, 0.75], axis=0)
            colour = (*COLOURS[:6], "black", "#8C564B")[i % 8]
            axes.plot(grid, middle, color=colour, linestyle="-" if i < 8 else ":", label=method[:60])
            axes.fill_between(grid, low, high, color=colour, alpha=0.13, linewidth=0)
        for name, value in zip(rules["method"], rules["value"], strict=True):
            axes.axhline(scale(value), color=COLOURS[7], linestyle="--", linewidth=1, label=f"the rule {name}")
        axes.grid(alpha=0.25)
    panels[0].set(xlabel="simulator steps", ylabel=scale.label)
    panels[1].set(xlabel="seconds", xscale="log")
    panels[0].xaxis.set_major_formatter(EngFormatter())
    panels[1].xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    _mark(panels[0].yaxis, *panels[0].get_ylim())
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _mark(axis: Axis, low: float, high: float) -> None:
    ticks = np.array([-10, -1, -0.5, 0, 0.5, 1, 2, 5, 10, 20, 50, 100, 300, *10.0 ** np.arange(3, 9)])
    inside = ticks[(ticks >= low) & (ticks <= high)]
    axis.set_ticks(inside if len(inside) > 2 else MaxNLocator(5).tick_values(low, high)[1:-1])
    axis.set_major_formatter(StrMethodFormatter("{x:z,g}"))
