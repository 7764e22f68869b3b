"""The learning curve."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from policysearch.reports.style import COLOURS, new_figure, styled


@styled
def draw_curve(curve: pd.DataFrame, summary: Mapping[str, Any]) -> Figure:
    """The view is set by the later part of the search; a far worse start or rule would flatten it."""
    figure = new_figure(f"{summary['title']}: {summary['name']}")
    axes = figure.subplots()
    steps, values, margin = curve["simulator_steps"], curve["value"], 2 * curve["value_se"]
    axes.plot(steps, values, drawstyle="steps-post", color=COLOURS[0], label=f"searched policy ({values.iloc[-1]:.5g})")
    if margin.any():
        band: Any = {"step": "post", "color": COLOURS[0], "alpha": 0.2, "linewidth": 0, "label": "± 2 standard errors"}
        axes.fill_between(steps, values - margin, values + margin, **band)

    rules = {name: rule["value"] for name, rule in summary["rules"].items()}
    marks = [value for value in (summary["optimum"], max(rules.values(), default=None)) if value is not None]
    high, low = max([(values + margin).max(), *marks]), min([(values - margin)[len(curve) // 4 :].min(), *marks])
    low = max(min(low, values.min()), low - (high - low))
    padding = 0.08 * (high - low) or 0.01 * abs(high) or 1
    if summary["optimum"] is not None:
        axes.axhline(summary["optimum"], color="black", linewidth=1, label=f"optimum ({summary['optimum']:.5g})")
    for i, (name, value) in enumerate(rules.items()):
        label = f"{name} ({value:.5g}{', below the chart' if value < low - padding else ''})"
        axes.axhline(value, color=COLOURS[1 + i % 7], linestyle="--", linewidth=1.2, label=label)
    axes.set(xlabel="simulator steps", ylabel="value (higher is better)", ylim=(low - padding, high + padding))
    axes.xaxis.set_major_formatter(EngFormatter())
    figure.legend(loc="outside lower center", ncols=2)
    return figure
