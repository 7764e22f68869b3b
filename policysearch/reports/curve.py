"""The learning curve."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from policysearch.reports.footer import Key, add_footer
from policysearch.reports.lettering import list_names
from policysearch.reports.style import COLOURS, new_figure, palette, styled

DASHES = ("dashed", "dashdot", "dotted")
TOO_PALE = COLOURS[6]  # for a thin line


@styled
def draw_curve(curve: pd.DataFrame, summary: Mapping[str, Any]) -> Figure:
    """A search's value against its steps, beside the optimum and the fixed rules. `summary` is its result.json.

    A rule that is over a limit on risk is no line to beat, so only the caption names it.
    """
    figure = new_figure(f"{summary['title']}: {summary['name']}", height=3.8)
    axes = figure.subplots()
    values = curve["value"]
    margin = 2 * curve["value_se"]
    keys = _draw_search(axes, curve["simulator_steps"], values, margin)

    optimum = summary["optimum"]
    too_risky = [name for name, rule in summary["rules"].items() if rule.get("within_limit") is False]
    rules = {name: rule["value"] for name, rule in summary["rules"].items() if name not in too_risky}
    best_rule = max(rules.values(), default=None)
    bottom, top = _value_range(values, margin, marks=[mark for mark in (optimum, best_rule) if mark is not None])
    if optimum is not None:
        keys.append((axes.axhline(optimum, color="black", linewidth=1), f"optimum ({optimum:.5g})"))
    keys += _draw_rules(axes, rules, bottom)
    axes.set(xlabel="simulator steps", ylabel="value (higher is better)", ylim=(bottom, top))
    axes.locator_params("x", nbins=6)
    axes.xaxis.set_major_formatter(EngFormatter())
    caption = [f"Over the limit on risk, and not drawn: {list_names(too_risky)}."] if too_risky else []
    add_footer(figure, keys, caption)
    return figure


def _draw_search(axes: Axes, steps: pd.Series, values: pd.Series, margin: pd.Series) -> list[Key]:
    """The curve, with a dot at its end, which shows even if it is the only point."""
    end: Any = {"marker": "o", "markevery": [len(values) - 1], "zorder": 3}
    (line,) = axes.plot(steps, values, drawstyle="steps-post", color=COLOURS[0], **end)
    keys: list[Key] = [(line, f"searched policy ({values.iloc[-1]:.5g})")]
    is_one_point = steps.nunique() == 1
    if is_one_point:
        axes.set_xlim(0, 1.1 * steps.iloc[0] or 1)
        line.set_clip_on(False)
    if margin.any():
        shade: Any = {"color": COLOURS[0], "alpha": 0.2}
        if is_one_point:
            band: Any = axes.vlines(steps, values - margin, values + margin, linewidth=8, **shade)
        else:
            band = axes.fill_between(steps, values - margin, values + margin, step="post", linewidth=0, **shade)
        keys.append((band, "± 2 standard errors"))
    return keys


def _draw_rules(axes: Axes, rules: Mapping[str, float], bottom: float) -> list[Key]:
    """A level line for each rule, in a colour of its own. The first colour is the search's."""
    colours = [colour for colour in palette(len(rules) + 2)[1:] if colour != TOO_PALE]
    keys: list[Key] = []
    for (name, value), colour, dashes in zip(rules.items(), colours, cycle(DASHES), strict=False):
        line = axes.axhline(value, color=colour, linestyle=dashes, linewidth=1.5)
        note = ", below the chart" if value < bottom else ""
        keys.append((line, f"{name} ({value:.5g}{note})"))
    return keys


def _value_range(values: pd.Series, margin: pd.Series, marks: list[float]) -> tuple[float, float]:
    """The axis's limits. They hold the marks and the search's later part, which a far worse start would flatten."""
    later_lows = (values - margin)[len(values) // 4 :]
    high = max([(values + margin).max(), *marks])
    low = min([later_lows.min(), *marks])
    lowest_allowed = low - (high - low)  # the start may at most double the range
    low = max(min(low, values.min()), lowest_allowed)
    padding = 0.08 * (high - low) or 0.01 * abs(high) or 1
    return low - padding, high + padding
