"""A drawing of a river, with what a policy does where.

A small river has a row for each reach, so that all can be named. A large one is a map for each treatment.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from policysearch.core.action_check import checked
from policysearch.core.policy import Policy
from policysearch.ecosystems.tamarisk.river import River
from policysearch.ecosystems.tamarisk.treatments import TREATMENTS
from policysearch.numerics.compute import Array
from policysearch.reports.footer import Key, add_footer
from policysearch.reports.lettering import fold, list_names, shorten
from policysearch.reports.place_names import place_names
from policysearch.reports.style import COLOURS, GREY, add_panels, fix_layout, new_figure, styled
from policysearch.reports.usage import count_treatments

if TYPE_CHECKING:
    from policysearch.ecosystems.tamarisk.model import Tamarisk

STEPS = 10
TREATMENT_COLOURS = (GREY, COLOURS[3], COLOURS[2], COLOURS[0])
ROWS_UP_TO = 50  # reaches
TALL_ROWS_UP_TO = 12  # reaches, whose names then have two lines
SHORTEST_BAR = 0.04  # that can be seen, as a share of the longest
NAMED_ON_A_MAP = 4  # reaches
DOT_AREA = 30  # square points


class Treatments(NamedTuple):
    """What a policy does on a river. A treatment is its position in `TREATMENTS`."""

    plan: Array  # each reach's treatment in the first step on a fully invaded river
    times: dict[int, Array]  # for each treatment that is used, the mean times that each reach gets it
    steps: int  # in which those are counted


@styled
def draw_river_policy(problem: "Tamarisk", policy: Policy, title: str) -> Figure:
    """The first plan on a fully invaded river, and how often each reach gets each treatment from the usual start."""
    river = problem.river
    invaded = np.append(problem.reach_slots, np.zeros(len(river))).astype(np.int32)[:, None]
    plan = checked(problem, invaded, policy.act(invaded))[:, 0]
    times, steps = count_treatments(policy, STEPS)
    used = {treatment: counts for treatment, counts in enumerate(times, start=1) if counts.any()}
    draw = _draw_rows if len(river) <= ROWS_UP_TO else _draw_maps
    return draw(river, Treatments(plan, used, steps), title)


def _plan_keys(plan: Array) -> list[Key]:
    if not plan.any():
        return []
    return [(Line2D([], [], color=TREATMENT_COLOURS[code], linewidth=5), TREATMENTS[code]) for code in np.unique(plan)]


def _what_is_not_done(done: Treatments) -> list[str]:
    """Sentences in place of the panels that would be empty."""
    sentences = []
    if not done.plan.any():
        sentences.append("Nothing is treated in the first step on a fully invaded river.")
    if never := [name for code, name in enumerate(TREATMENTS) if code and code not in done.times]:
        sentences.append(f"Never used in the first {done.steps} steps from the usual start: {list_names(never)}.")
    return sentences


# A row for each reach


def _draw_rows(river: River, done: Treatments, title: str) -> Figure:
    """The river flows to the right. Beside it, a column of bars for each treatment."""
    has_tall_rows = len(river) <= TALL_ROWS_UP_TO
    figure = new_figure(title, height=1.4 + (0.36 if has_tall_rows else 0.175) * len(river))
    most = max((counts.max() for counts in done.times.values()), default=1)
    shown = {treatment: counts for treatment, counts in done.times.items() if counts.max() >= SHORTEST_BAR * most}
    widths = [max(1.5, 0.6 * len(shown))] + [1] * len(shown)
    tree, *columns = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    rows = _rows(river)
    _draw_sideways(tree, river, rows, done.plan, thickness=7 if has_tall_rows else 5)
    letters = 46 - 6 * len(columns)  # that the bars leave room for
    tree.set_yticks(rows, [fold(name, 20) if has_tall_rows else shorten(name, letters) for name in river.names])
    if done.plan.any():
        tree.set_title("first step, if\nfully invaded")

    for axes, (treatment, counts) in zip(columns, shown.items(), strict=True):
        axes.barh(rows, counts, height=0.65, color=TREATMENT_COLOURS[treatment])
        axes.set(title=TREATMENTS[treatment], xlabel="times", xlim=(0, 1.05 * most), yticks=[])
        axes.locator_params("x", nbins=2 if len(columns) > 1 else 4)
        axes.xaxis.set_major_formatter("{x:g}")
    for axes in (tree, *columns):
        axes.set_ylim(len(river) - 0.5, -0.5)
        for row in range(0, len(river), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    caption = [f"Bars: the mean times that a reach is treated in the first {done.steps} steps."] if columns else []
    if rare := [TREATMENTS[treatment] for treatment in done.times if treatment not in shown]:
        caption.append(f"Used too seldom to show: {list_names(rare)}.")
    add_footer(figure, _plan_keys(done.plan), caption + _what_is_not_done(done))
    return figure


def _draw_sideways(axes: Axes, river: River, rows: Array, plan: Array, thickness: float) -> None:
    """Each reach is a thick line in its row, with a thin one to the row of the reach that it flows into."""
    starts = np.column_stack([-river.depth - 1, rows])
    ends = np.column_stack([-river.depth, rows])
    mouths = np.where(river.below[:, None] >= 0, starts[river.below], ends)
    colours = [TREATMENT_COLOURS[treatment] for treatment in plan]
    axes.add_collection(LineCollection(_segments(ends, mouths), colors="#909090", linewidths=1, zorder=1))
    axes.add_collection(LineCollection(_segments(starts, ends), colors=colours, linewidths=thickness, capstyle="round"))
    length = river.depth.max() + 1
    axes.set(xlim=(-1.06 * length, 0.06 * length), xticks=[], xlabel="to the outlet →")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _rows(river: River) -> Array:
    """Each reach's row, right below the largest basin that flows into it and above any others."""

    def in_order(reach: int) -> list[int]:
        basins = sorted(map(in_order, river.tributaries[reach]), key=len, reverse=True)
        basins.insert(1, [reach])
        return [member for basin in basins for member in basin]

    return np.argsort(in_order(river.order[0]))


# A map for each treatment


def _draw_maps(river: River, done: Treatments, title: str) -> Figure:
    """The river flows down each panel, with a dot on each treated reach."""
    has_plan_panel = bool(done.plan.any()) or not done.times
    count = has_plan_panel + len(done.times)
    figure = new_figure(title, height=3.8 if count == 1 else 0.4 + 2.6 * count)
    panels = add_panels(figure, count, columns=1)
    tops = np.column_stack([_across(river), river.depth + 1.0])
    bottoms = np.where(river.below[:, None] >= 0, tops[river.below], tops - [0, 1])
    middles = (tops + bottoms) / 2
    for axes in panels:
        _draw_downward(axes, river, tops, bottoms)

    leaders = []  # for each panel, the reaches that deserve a name
    if has_plan_panel:
        treated = np.flatnonzero(done.plan)
        colours = [TREATMENT_COLOURS[treatment] for treatment in done.plan[treated]]
        area = DOT_AREA if len(treated) <= ROWS_UP_TO else DOT_AREA / 3
        x, y = middles[treated].T
        panels[0].scatter(x, y, s=area, c=colours, linewidths=0, zorder=2)
        panels[0].set_title("First step on a fully invaded river" if len(treated) else f"{len(river):,} reaches")
        leaders.append(treated if len(treated) <= 2 * NAMED_ON_A_MAP else treated[:0])
    for axes, (treatment, counts) in zip(panels[has_plan_panel:], done.times.items(), strict=True):
        treated = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        _draw_counts(axes, middles[treated], counts[treated], TREATMENT_COLOURS[treatment])
        axes.set_title(f"{TREATMENTS[treatment].capitalize()}: mean times in the first {done.steps} steps")
        leaders.append(treated[:NAMED_ON_A_MAP])

    caption = ["The river flows down the page."]
    if done.times:
        caption.append("The most treated reaches are named.")
    for axes, reaches in zip(panels, leaders, strict=True):
        headroom = 0.3 if len(reaches) else 0.03  # for names
        axes.set_ylim(np.array([-0.03, 1 + headroom]) * tops[:, 1].max())
    add_footer(figure, _plan_keys(done.plan), caption + _what_is_not_done(done))
    fix_layout(figure)
    for axes, reaches in zip(panels, leaders, strict=True):
        place_names(axes, middles, river.names, reaches.tolist(), radius=np.sqrt(DOT_AREA) / 2)
    return figure


def _draw_downward(axes: Axes, river: River, tops: Array, bottoms: Array) -> None:
    """A reach is wider the more headwaters it drains."""
    headwaters = _count_headwaters(river)
    thinnest = np.clip(10 / np.sqrt(len(river)), 0.3, 1)
    widths = thinnest + 2 * np.sqrt(headwaters / headwaters.max())
    axes.add_collection(LineCollection(_segments(bottoms, tops), colors=GREY, linewidths=widths, zorder=1))
    right = tops[:, 0].max()
    margin = 0.03 * right + 0.5
    axes.set_xlim(-margin, right + margin)
    axes.set_axis_off()


def _draw_counts(axes: Axes, positions: Array, counts: Array, colour: str) -> None:
    """Dots that are larger and darker where a reach is treated more. The counts come from the highest down."""
    shades = LinearSegmentedColormap.from_list(colour, ["#E4E4E4", colour])
    areas = DOT_AREA * (0.1 + 0.9 * counts / counts[0])
    style: dict[str, Any] = {"cmap": shades, "vmin": 0, "linewidths": 0, "zorder": 2}
    x, y = positions[::-1].T
    dots = axes.scatter(x, y, s=areas[::-1], c=counts[::-1], **style)
    axes.figure.colorbar(dots, ax=axes, shrink=0.8, pad=0.02)


def _count_headwaters(river: River) -> Array:
    """How many headwaters drain through each reach."""
    headwaters = np.zeros(len(river))
    for reach in river.order[::-1]:
        headwaters[reach] = max(1, headwaters[river.tributaries[reach]].sum())
    return headwaters


def _across(river: River) -> Array:
    """Horizontal positions: headwaters side by side, and every other reach in the middle of those above it."""
    headwaters = _count_headwaters(river)
    left = np.zeros(len(river))
    for reach in river.order:
        above = river.tributaries[reach]
        left[above] = left[reach] + headwaters[above].cumsum() - headwaters[above]
    return left + (headwaters - 1) / 2


def _segments(starts: Array, ends: Array) -> list[Array]:
    return list(np.stack([starts, ends], axis=1))
