"""A drawing of a river, with what a policy does where."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from policysearch.core.action_check import checked
from policysearch.core.policy import Policy
from policysearch.ecosystems.tamarisk.river import River
from policysearch.ecosystems.tamarisk.treatments import TREATMENTS
from policysearch.numerics.compute import Array
from policysearch.reports.style import COLOURS, GREY, new_figure, styled
from policysearch.reports.usage import count_treatments

if TYPE_CHECKING:
    from policysearch.ecosystems.tamarisk.model import Tamarisk

STEPS = 10
TREATMENT_COLOURS = (GREY, COLOURS[3], COLOURS[2], COLOURS[0])
LABELLED_UP_TO = 24  # reaches


@styled
def draw_river_policy(problem: "Tamarisk", policy: Policy, title: str) -> Figure:
    river = problem.river
    size = 1.0 if len(river) <= 9 else 1.5
    figure = new_figure(title, 11 * size, 8 * size)
    first, *panels = figure.subplots(2, 2).ravel()

    invaded = np.append(problem.reach_slots, np.zeros(len(river))).astype(np.int32)[:, None]
    plan = checked(problem, invaded, policy.act(invaded))[:, 0]
    draw_river(first, river, [TREATMENT_COLOURS[t] for t in plan], [TREATMENTS[t] if t else "" for t in plan])
    first.set_title("First step on a fully invaded river")
    keys = [Line2D([], [], color=colour, linewidth=5) for colour in TREATMENT_COLOURS]
    first.legend(keys, TREATMENTS, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4)

    times, steps = count_treatments(policy, STEPS)
    scale = Normalize(0, max(np.max(times), 0.01))
    for axes, name, colour, counts in zip(panels, TREATMENTS[1:], TREATMENT_COLOURS[1:], times, strict=True):
        shades = LinearSegmentedColormap.from_list(name, ["#E4E4E4", colour])
        lines = draw_river(axes, river, shades(scale(counts)), [f"{count:.2f}" for count in counts])
        axes.set_title(f"{name.capitalize()}: mean times in the first {steps} steps")
        if len(river) > LABELLED_UP_TO:
            lines.set(cmap=shades, norm=scale)
            figure.colorbar(lines, ax=axes, shrink=0.6)
    return figure


def draw_river(axes: Axes, river: River, colours: Any, remarks: Sequence[str]) -> LineCollection:
    """The river flows down the page. Each reach is a line with its name and a remark."""
    tops = np.column_stack([_across(river), river.depth + 1.0])
    bottoms = np.where(river.below[:, None] >= 0, tops[river.below], tops - [0, 1])
    width = float(np.clip(45 / np.sqrt(len(river)), 1, 14))
    lines = LineCollection(list(np.stack([bottoms, tops], axis=1)), colors=colours, linewidths=width, capstyle="round")
    axes.add_collection(lines)
    if len(river) <= LABELLED_UP_TO:
        box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
        for name, remark, (x, y) in zip(river.names, remarks, 0.4 * bottoms + 0.6 * tops, strict=True):
            text = f"{textwrap.fill(name, 14, max_lines=2, placeholder='…')}\n{remark}".strip()
            axes.text(x, y, text, ha="center", va="center", fontsize=8, bbox=box)
    axes.annotate(
        "outlet", bottoms[river.order[0]], xytext=(12, 0), textcoords="offset points", fontsize=8, style="italic"
    )
    axes.set(xlim=(-0.6, tops[:, 0].max() + 0.6), ylim=(-0.2, tops[:, 1].max() + 0.2))
    axes.set_axis_off()
    return lines


def _across(river: River) -> Array:
    """Horizontal positions: headwaters side by side, and every other reach in the middle of those above it."""
    headwaters, left = np.zeros(len(river)), np.zeros(len(river))
    for reach in river.order[::-1]:
        headwaters[reach] = max(1, headwaters[river.tributaries[reach]].sum())
    for reach in river.order:
        above = river.tributaries[reach]
        left[above] = left[reach] + headwaters[above].cumsum() - headwaters[above]
    return left + (headwaters - 1) / 2
