"""The figures of a sweep over one setting. `table` has a row for each of its levels."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from policysearch.core.text import as_labels
from policysearch.reports.comparison import NARROW
from policysearch.reports.footer import add_footer, keys_of
from policysearch.reports.lettering import wrap_to_width
from policysearch.reports.style import COLOURS, new_figure, styled

MOST_LIMITS = 6
MOST_TICKS = 9
WIDE_RANGE = 30  # the ratio of the ends from which levels are drawn on a log scale


@styled
def draw_sensitivity(table: pd.DataFrame, setting: str, method: str) -> Figure:
    """Above, the value beside the optimum and the best fixed rule. Below, its difference from the level before."""
    heading = "The trade-off between value and risk" if setting == "risk.limit" else f"The value against {setting}"
    figure = new_figure(heading, width=NARROW, height=4.8)
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    places = _place_levels(below, table["level"], setting)
    above.plot(places, table["value"], "o-", color=COLOURS[0], label=method, zorder=3)
    above.vlines(places, table["low"], table["high"], color=COLOURS[0])
    if ((table["optimum"] - table["value"]).abs() > 1e-9).any():
        above.plot(places, table["optimum"], ".-", color="black", linewidth=1, label="optimum")
    lowest_shown = table["value"].min() - 2 * (table["value"].max() - table["value"].min())
    rules = table["best_rule"].where(table["best_rule"] >= lowest_shown)  # one far below would flatten the curve
    if rules.notna().any():
        above.plot(places, rules, ".--", color=COLOURS[7], linewidth=1, label="the best fixed rule")
    above.set_ylabel("value")
    above.ticklabel_format(axis="y", useOffset=False)

    below.axhline(0, color="black", linewidth=0.8)
    below.plot(places, table["difference"], "o", color=COLOURS[3])
    below.vlines(places, table["difference_low"], table["difference_high"], color=COLOURS[3])
    below.set_ylabel("change from\nthe level before")
    has_intervals = table[["low", "difference_low"]].notna().any(axis=None)
    add_footer(figure, keys_of(figure), ["Bars are 95 % intervals."] if has_intervals else [])
    return figure


@styled
def draw_limits(table: pd.DataFrame, limits: pd.DataFrame, setting: str) -> Figure:
    """Where the policy changes its action. `limits` has a column for each such value, and a panel is drawn for each."""
    names = list(limits.columns[:MOST_LIMITS])
    figure = new_figure(
        f"The policy's limits against {setting}", width=NARROW, height=1.2 + 1.5 * len(names) + 1.4 * (len(names) == 1)
    )
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    places = _place_levels(panels[-1], table["level"], setting)
    for panel, name in zip(panels, names, strict=True):
        panel.plot(places, limits[name], "o-", color=COLOURS[2])
        panel.set_title(wrap_to_width(name, NARROW - 1))
        panel.locator_params(axis="y", integer=bool((limits[name].dropna() % 1 == 0).all()), min_n_ticks=1, nbins=4)
    return figure


def _place_levels(axes: Axes, levels: pd.Series, setting: str) -> list[float]:
    """Label the axis, and give each level's place on it: numbers by their size, and anything else side by side."""
    axes.set_xlabel(setting)
    labels = ["none" if level is None else as_labels([level])[0][-18:] for level in levels]
    if not all(isinstance(level, int | float) and not isinstance(level, bool) for level in levels):
        axes.set_xticks(range(len(levels)), labels, rotation=30 if sum(map(len, labels)) > 40 else 0)
        return list(range(len(levels)))
    places = [float(level) for level in levels]
    if min(places) > 0 and max(places) > WIDE_RANGE * min(places):
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
        if np.diff(np.log(places)).min() > np.log(max(places) / min(places)) / MOST_TICKS:
            axes.set_xticks(places)
    elif all(place.is_integer() for place in places):
        axes.locator_params(axis="x", integer=True)
    return places
