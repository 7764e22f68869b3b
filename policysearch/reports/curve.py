"""The learning curve."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from policysearch.reports.style import COLOURS, new_figure, styled


@styled
def draw_curve(curve: pd.DataFrame, summary: Mapping[str, Any]) -> Figure:
    """A search's value against its steps, beside the optimum and the fixed rules. `summary` is its result.json."""
    figure = new_figure(f"{summary['title']}: {summary['name']}")
    axes = figure.subplots()
    steps = curve["simulator_steps"]
    values = curve["value"]
    margin = 2 * curve["value_se"]
    axes.plot(steps, values, drawstyle="steps-post", color=COLOURS[0], label=f"searched policy ({values.iloc[-1]:.5g})")
    if margin.any():
        band: Any = {"step": "post", "color": COLOURS[0], "alpha": 0.2, "linewidth": 0, "label": "± 2 standard errors"}
        axes.fill_between(steps, values - margin, values + margin, **band)

    optimum = summary["optimum"]
    rules = {name: rule["value"] for name, rule in summary["rules"].items()}
    best_rule = max(rules.values(), default=None)
    bottom, top = _value_range(values, margin, marks=[mark for mark in (optimum, best_rule) if mark is not None])
    if optimum is not None:
        axes.axhline(optimum, color="black", linewidth=1, label=f"optimum ({optimum:.5g})")
    for i, (name, value) in enumerate(rules.items()):
        note = ", below the chart" if value < bottom else ""
        axes.axhline(
            value, color=COLOURS[1 + i % 7], linestyle="--", linewidth=1.2, label=f"{name} ({value:.5g}{note})"
        )
    axes.set(xlabel="simulator steps", ylabel="value (higher is better)", ylim=(bottom, top))
    axes.xaxis.set_major_formatter(EngFormatter())
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _value_range(values: pd.Series, margin: pd.Series, marks: list[float]) -> tuple[float, float]:
    """The axis's limits. They hold the marks and the search's later part, which a far worse start would flatten."""
    later_lows = (values - margin)[len(values) // 4 :]
    high = max([(values + margin).max(), *marks])
    low = min([later_lows.min(), *marks])
    lowest_allowed = low - (high - low)  # the start may at most double the range
    low = max(min(low, values.min()), lowest_allowed)
    padding = 0.08 * (high - low) or 0.01 * abs(high) or 1
    return low - padding, high + padding
