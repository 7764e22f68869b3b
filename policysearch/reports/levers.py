"""The figure of a policy's action or levers against the variables that matter to them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from policysearch.core.levers import Levers
from policysearch.core.policy import Policy
from policysearch.core.text import plain_number, round_number
from policysearch.core.variables import Variable, describe_state
from policysearch.numerics.compute import Array
from policysearch.reports.choices import Choice
from policysearch.reports.decisions import GridProbe, PolicyProbe, probe
from policysearch.reports.footer import add_footer
from policysearch.reports.influence import leading_variables
from policysearch.reports.lettering import fold
from policysearch.reports.states import ColourKey, draw_against, draw_map, label_axis, label_choice
from policysearch.reports.style import COLOURS, GREY, add_panels, new_figure, styled

MOST_LEVERS = 4
MOST_SETTINGS = 20  # of a problem without variables
MOST_SLICES = 4  # panels, each for one value of a third variable
MOST_DOTS = 1500
VISITED_DOTS = 250
NEAR = 0.05  # of a continuous lever's range in a panel


class Panel(NamedTuple):
    """One choice against one or two variables.

    Attributes:
        rows: of those variables.
        values: theirs, with shape (rows, points).
        settings: the choice at each point. Where other variables matter too, the typical one.
        on_grid: false if the points are only the states that some episodes met.
        agreement: the share of states whose setting is the one shown, or None if no point stands for several.
        heading: the value of a third variable, if one is held.
    """

    choice: Choice
    rows: list[int]
    values: Array
    settings: Array
    on_grid: bool
    agreement: float | None
    heading: str = ""


@styled
def draw_levers(policy: Policy, title: str) -> Figure:
    """A curve or a map for each lever, or for the choice among named actions.

    A lone choice to which a third variable matters, such as the year, gets a map for each of a few of its values.
    """
    asked = probe(policy)
    choices = asked.choices.each
    panels = [panel for index in range(len(choices))[:MOST_LEVERS] for panel in _panels_of(asked, index)]
    are_slices = bool(panels[0].heading)
    columns = 2 if are_slices and len(panels) == MOST_SLICES else 1
    rows = len(panels) // columns
    figure = new_figure(title, height=4.2 if rows == 1 else 0.5 + 2.5 * rows)
    all_axes = add_panels(figure, len(panels), columns)
    if are_slices:
        _draw_maps(all_axes, panels, asked)
    else:
        for axes, panel in zip(all_axes, panels, strict=True):
            if len(panel.rows) == 1:
                _draw_curve(axes, panel, asked)
            else:
                _draw_maps([axes], [panel], asked)
    add_footer(figure, caption=_caption(panels, asked))
    return figure


@styled
def draw_settings(policy: Policy, title: str) -> Figure:
    """Where each lever of a problem without variables stands within its range."""
    problem = policy.problem
    assert isinstance(problem.actions, Levers)
    levers = problem.actions.levers[:MOST_SETTINGS]
    settings = policy.act(np.empty((0, 1)))[:, 0]
    figure = new_figure(title, height=0.6 + 0.8 * len(levers))
    for axes, lever, setting in zip(add_panels(figure, len(levers), 1), levers, settings, strict=False):
        axes.plot([lever.low, lever.high], [0, 0], color=GREY, linewidth=6)
        axes.plot(setting, 0, "o", color=COLOURS[0], markersize=11)
        label_axis(axes.xaxis, lever)
        shown = lever.categories[int(setting)] if lever.categories else plain_number(setting)
        axes.set(xlabel="", yticks=[0], yticklabels=[fold(f"{lever.name} = {shown}", 22)])
        axes.tick_params("y", length=0)
        axes.spines["left"].set_visible(False)
    return figure


# What to show


def _panels_of(asked: PolicyProbe, index: int) -> list[Panel]:
    """The panels for the choice with this index."""
    choices = asked.choices.each
    count = len(asked.variables)
    if count <= 2:
        return [_panel(asked, index, list(range(count)), held={})]
    overview = asked.overview()
    can_slice = len(choices) == 1 and overview.on_grid
    if can_slice and asked.has_year and count == 3:
        rows = [1, 2, 0]
    else:
        rows = leading_variables(overview.values, overview.settings[index], choices[index].ordered)
        if can_slice and len(rows) == 3:  # a variable with a few values is best shown by a panel for each
            rows.sort(key=lambda row: len(asked.levels(row)) <= MOST_SLICES)
    shown = sorted(rows[:2])
    if can_slice and len(rows) == 3:
        slices = []
        for level, heading in _slices(asked, rows[2]):
            slices.append(_panel(asked, index, shown, held={rows[2]: level})._replace(heading=heading))
        if all(panel.on_grid for panel in slices):
            return slices
    return [_panel(asked, index, shown, held={})]


def _slices(asked: PolicyProbe, row: int) -> list[tuple[float, str]]:
    """A few values at which to hold a variable, each with its heading."""
    if asked.has_year and row == 0:
        return _years(asked)
    variable = asked.variables[row]
    levels = asked.levels(row)
    chosen = levels.tolist()
    if len(levels) > MOST_SLICES:
        chosen = [chosen[int(share * len(levels))] for share in (0.125, 0.375, 0.625, 0.875)]
        if isinstance(asked, GridProbe) and not variable.discrete:
            chosen = [round_number(level, scale=np.ptp(levels), digits=2) for level in chosen]
    return [(level, describe_state([variable], np.array([level]))) for level in chosen]


def _years(asked: PolicyProbe) -> list[tuple[float, str]]:
    """Years that are alike share a panel. Those shown lie closer together toward the end, where most changes."""
    periods = asked.periods()
    count = len(periods)
    if count > MOST_SLICES:
        periods = [periods[place] for place in (0, -1 - max(2, count // 3), -1 - max(1, count // 8), -1)]
    horizon = asked.variables[0].high
    slices = []
    for first, last in periods:
        years = f"Year {first:.0f}" if first == last else f"Years {first:.0f} to {last:.0f}"
        slices.append((first, f"{years} of {horizon:.0f}"))
    return slices


def _panel(asked: PolicyProbe, index: int, rows: list[int], held: dict[int, float]) -> Panel:
    choice = asked.choices.each[index]
    decisions = asked.across(rows, held)
    values = decisions.values[rows]
    settings = decisions.settings[index]
    agreement = None
    if not decisions.on_grid:
        values = values[:, :MOST_DOTS]
        settings = settings[:MOST_DOTS]
    elif len(rows) + len(held) < len(asked.variables):
        values, settings, agreement = _typical(values, settings, choice)
    return Panel(choice, rows, values, settings, decisions.on_grid, agreement)


def _typical(values: Array, settings: Array, choice: Choice) -> tuple[Array, Array, float | None]:
    """Merge the states that share these values, into their median setting or their most common category.

    Returns:
        The distinct values, the setting for each, and the share of the states that agree with it.
    """
    points = pd.DataFrame(values.T).groupby(list(range(len(values)))).ngroup().to_numpy()
    _, first = np.unique(points, return_index=True)
    if len(first) == len(points):
        return values, settings, None
    by_point = pd.Series(settings).groupby(points)
    if choice.ordered:
        typical = by_point.quantile(0.5, interpolation="lower").to_numpy()
    else:
        typical = by_point.value_counts().unstack(fill_value=0).idxmax(axis=1).to_numpy()
    tolerance = 0 if choice.discrete else NEAR * np.ptp(settings)
    agrees = np.isclose(settings, typical[points], rtol=0, atol=tolerance, equal_nan=True)
    return values[:, first], typical, float(agrees.mean())


# Drawing it


def _draw_curve(axes: Axes, panel: Panel, asked: PolicyProbe) -> None:
    (row,) = panel.rows
    variable = asked.variables[row]
    if not panel.on_grid:
        axes.scatter(panel.values[0], panel.settings, s=10, color=COLOURS[0], alpha=0.4, linewidths=0)
        label_axis(axes.xaxis, variable)
        label_choice(axes.yaxis, panel.choice, panel.settings)
        return
    draw_against(axes, variable, panel.values[0], panel.choice, panel.settings)
    if asked.visited is not None:
        _draw_visits(axes, variable, panel.values[0], asked.visited[row])


def _draw_visits(axes: Axes, variable: Variable, drawn: Array, visited: Array) -> None:
    """A histogram behind the curve, whose height has no scale."""
    low, high = drawn.min(), drawn.max()
    edges = np.linspace(low, high, 51)
    if variable.discrete:  # each bar holds equally many values
        width = np.ceil(edges[1] - edges[0]) or 1
        edges = np.arange(low - 0.5, high + width, width)
    counts, _ = np.histogram(visited, edges)
    heights = 0.9 * counts / max(1, counts.max())
    axes.set_ylim(axes.get_ylim())
    axes.stairs(heights, edges, fill=True, color=GREY, alpha=0.6, zorder=0, transform=axes.get_xaxis_transform())


def _draw_maps(all_axes: Sequence[Axes], panels: Sequence[Panel], asked: PolicyProbe) -> None:
    """Maps of one choice against the same two variables, which share their limits and their colours."""
    rows = panels[0].rows
    variables = [asked.variables[row] for row in rows]
    key = ColourKey(panels[0].choice, np.concatenate([panel.settings for panel in panels]))
    for axes in all_axes[1:]:
        axes.sharex(all_axes[0])
        axes.sharey(all_axes[0])
    for axes, panel in zip(all_axes, panels, strict=True):
        draw_map(axes, variables, panel.values, key, panel.settings)
        if panel.heading:
            axes.set_title(fold(panel.heading, 26))
            axes.label_outer()
        elif panel.on_grid and asked.visited is not None:
            axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
            x, y = asked.visited[rows, :VISITED_DOTS]
            axes.scatter(x, y, s=7, color="white", edgecolors="#333333", linewidths=0.4)
    key.draw(all_axes)


def _caption(panels: Sequence[Panel], asked: PolicyProbe) -> list[str]:
    sentences = []
    for panel in panels:
        if not panel.on_grid:
            sentences.append("Each dot is a step of a simulated episode.")
        elif asked.visited is not None and not panel.heading:
            is_curve = len(panel.rows) == 1
            sentences.append("Grey: how often each value is met." if is_curve else "White dots: states that are met.")
        if np.isnan(panel.settings).any():
            sentences.append("Gaps: states for which no action is known.")

    if len(panels[0].rows) + bool(panels[0].heading) < len(asked.variables):
        sentences.append(f"Of {len(asked.variables):,} variables, those that matter most are shown.")
    agreements: dict[str, list[float]] = {}
    choices = {panel.choice.variable.name: panel.choice for panel in panels}
    for panel in panels:
        if panel.agreement is not None:
            agreements.setdefault(panel.choice.variable.name, []).append(panel.agreement)
    for name, shares in agreements.items():
        if min(shares) < 1:
            sentences.append(_describe_agreement(choices[name], float(np.mean(shares))))
    if len(asked.choices.each) > MOST_LEVERS:
        sentences.append(f"These are the first {MOST_LEVERS} of {len(asked.choices.each):,} levers.")
    return list(dict.fromkeys(sentences))


def _describe_agreement(choice: Choice, share: float) -> str:
    typical = "median" if choice.ordered else "most common"
    holds = "matches" if choice.discrete else "is near"
    percent = int(100 * share)
    drawn = f"The {typical} {choice.variable.name} over the others is drawn"
    return f"{drawn}, which {holds} the policy in {percent} % of states."
