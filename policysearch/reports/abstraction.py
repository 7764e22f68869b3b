"""The figures of a K-MDP: its groups, its policy graph, and the gap against K."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter
from scipy.sparse import csr_array

from policysearch.core.problem import KnownProblem
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array
from policysearch.reports.choices import Choice
from policysearch.reports.decisions import real_states
from policysearch.reports.footer import add_footer, keys_of
from policysearch.reports.lettering import shorten
from policysearch.reports.states import LEGEND_UP_TO, ColourKey, draw_against, draw_map
from policysearch.reports.style import COLOURS, WIDTH, new_figure, palette, styled

GRAPH_UP_TO = 12  # abstract states that are drawn with arrows; more are drawn as a matrix
ROOMY_UP_TO = 7  # those that fit a figure of the usual width
LEAST_CHANCE = 0.005  # of an arrow
MOST_CELLS = 100_000  # of a matrix
MOST_VARIABLES = 40
METHODS = ("min_gap", "rules", "a_star_d", "q_d", "kmeans", "q_epsilon_greedy", "q_epsilon_ilp")  # each keeps its look
METHOD_MARKERS = "osD^vPX"
METHOD_COLOURS = (*COLOURS[:6], COLOURS[7])


@styled
def draw_groups(problem: KnownProblem, groups: Array, actions: Sequence[str], title: str) -> Figure:
    """The states, coloured by their abstract state.

    Args:
        groups: the abstract state of each state.
        actions: the action of each abstract state.
    """
    variables, values, is_real = real_states(problem.variables, problem.observe(problem.list_states()))
    groups = groups[is_real]
    has_legend = len(actions) <= LEGEND_UP_TO
    if len(variables) > 2 and has_legend:
        figure = new_figure(title, height=7.5)
        axes, profile_axes = figure.subplots(2)
        _draw_profiles(profile_axes, variables[:MOST_VARIABLES], values[:MOST_VARIABLES], groups)
    else:
        figure = new_figure(title, height=4.2)
        axes = figure.subplots()
    if len(variables) > 2:
        variables, values = _as_two_variables(variables, values)
    choice = Choice.of(Variable.categorical("abstract state", tuple(map(str, range(len(actions))))))
    key = ColourKey(choice, groups)
    if len(variables) == 1:
        draw_against(axes, variables[0], values[0], choice, groups)
    else:
        draw_map(axes, variables, values, key, groups)
    if has_legend:
        coloured = zip(key.used, key.colours_of(key.used), strict=True)
        add_footer(figure, [(Patch(color=colour), f"{group}: {actions[group]}") for group, colour in coloured])
    elif len(variables) > 1:
        key.draw([axes])
    return figure


def _as_two_variables(variables: Sequence[Variable], values: Array) -> tuple[tuple[Variable, ...], Array]:
    """Two variables and their values, each of which numbers the combinations of half of the given ones."""
    by_site = np.argsort([variable.site or 0 for variable in variables], kind="stable")
    combined = []
    numbers = []
    for half in np.array_split(by_site, 2):
        table = pd.DataFrame(values[half].T)
        combination = table.groupby(list(table.columns)).ngroup().to_numpy()
        name = f"combinations, from {variables[half[0]].name} to {variables[half[-1]].name}"
        combined.append(Variable(name, 0, combination.max()))
        numbers.append(combination)
    return tuple(combined), np.array(numbers)


def _draw_profiles(axes: Axes, variables: Sequence[Variable], values: Array, groups: Array) -> None:
    """Each variable's mean in each abstract state, as a share of its range."""
    shares = {}
    for variable, row in zip(variables, values, strict=True):
        if variable.categories:
            for code, category in enumerate(variable.categories[:3]):
                shares[f"{variable.name}: {category}"] = row == code
        else:
            shares[variable.name] = (row - variable.low) / (variable.high - variable.low or 1)
    means = pd.DataFrame(shares).groupby(groups).mean().iloc[:, :MOST_VARIABLES]
    image = axes.imshow(means, cmap="Blues", aspect="auto", vmin=0, vmax=1)
    names = [shorten(name, 24) for name in means.columns]
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=10 if len(names) <= LEGEND_UP_TO else 7)
    axes.set_yticks(range(len(means)), means.index)
    axes.set(ylabel="abstract state", title="What the members have in common")
    axes.figure.colorbar(image, ax=axes, label="mean, as a share of the range")


@styled
def draw_graph(chain: csr_array, actions: Sequence[str], title: str) -> Figure:
    """The abstract policy's transition matrix `chain`: as arrows, or with many states as a matrix."""
    side = 8 if ROOMY_UP_TO < len(actions) <= GRAPH_UP_TO else WIDTH
    figure = new_figure(title, width=side, height=side - 0.3)
    axes = figure.subplots()
    if len(actions) > GRAPH_UP_TO:
        _draw_matrix(axes, chain, len(actions))
        return figure
    nodes = _draw_nodes(axes, actions, stay_chances=chain.diagonal())
    _draw_arrows(axes, chain, nodes)
    axes.set(xlim=(-1.35, 1.35), ylim=(-1.35, 1.35), aspect="equal")
    axes.set_axis_off()
    add_footer(figure, caption=[f"Chances in one step; those under {LEAST_CHANCE} are left out."])
    return figure


def _draw_matrix(axes: Axes, chain: csr_array, count: int) -> None:
    moves = chain.tocoo()
    likeliest = np.argsort(moves.data)[-MOST_CELLS:]
    cells = axes.scatter(
        moves.col[likeliest],
        moves.row[likeliest],
        s=max(1.0, (330 / count) ** 2),
        c=moves.data[likeliest],
        marker="s",
        cmap="Blues",
        vmin=0,
        vmax=1,
        linewidths=0,
    )
    axes.set(xlabel="to abstract state", xlim=(-0.5, count - 0.5))
    axes.set(ylabel="from abstract state", ylim=(count - 0.5, -0.5))
    axes.locator_params(integer=True)
    axes.figure.colorbar(cells, ax=axes, label="probability")


def _draw_nodes(axes: Axes, actions: Sequence[str], stay_chances: Array) -> list[Circle]:
    """Draw the abstract states clockwise on a circle, or a single one at its centre."""
    count = len(actions)
    angles = np.pi / 2 - 2 * np.pi * np.arange(count) / count
    centres = np.column_stack([np.cos(angles), np.sin(angles)]) if count > 1 else np.zeros((1, 2))
    radius = min(0.3, 2.3 / count)
    fontsize = 9 if count <= ROOMY_UP_TO else 7
    nodes = []
    for group, colour in enumerate(palette(count)):
        x, y = centres[group]
        node = Circle((x, y), radius, linewidth=4, facecolor="white", edgecolor=colour, zorder=3)
        axes.add_patch(node)
        nodes.append(node)
        action = textwrap.fill(actions[group], 14, max_lines=3, placeholder="…")
        text = f"{group}\n{action}\nstays {stay_chances[group]:.2f}"
        axes.text(x, y, text, ha="center", va="center", fontsize=fontsize, zorder=4)
    return nodes


def _draw_arrows(axes: Axes, chain: csr_array, nodes: list[Circle]) -> None:
    moves = chain.tocoo()
    colours = palette(len(nodes))
    label_at = 0.42 if len(nodes) > 3 else 0.5  # of an arrow's length; off the middle, where arrows cross
    bend = 0.15
    for source, target, chance in zip(moves.row, moves.col, moves.data, strict=True):
        if source == target or chance < LEAST_CHANCE:
            continue
        start = nodes[source].center
        end = nodes[target].center
        arrow = FancyArrowPatch(
            start,
            end,
            connectionstyle=f"arc3,rad={bend}",
            arrowstyle="-|>",
            mutation_scale=16,
            color=colours[source],
            linewidth=0.7 + 3.5 * chance,
            patchA=nodes[source],
            patchB=nodes[target],
            shrinkB=4,
            in_layout=False,  # measuring an arrow is slow
        )
        axes.add_patch(arrow)
        along = np.subtract(end, start)
        across = np.array([along[1], -along[0]])
        x, y = start + label_at * along + 2 * bend * label_at * (1 - label_at) * across  # on the arrow's Bézier curve
        box = {"boxstyle": "round,pad=0.1", "facecolor": "white", "linewidth": 0.8, "edgecolor": colours[source]}
        axes.text(x, y, f"{chance:.2f}", ha="center", va="center", fontsize=8, bbox=box)


@styled
def draw_gap_curve(summaries: Sequence[Mapping[str, Any]], title: str) -> Figure:
    """Each method's gap against K, from the results of `reduce` on one problem. Repeats give their median."""
    runs = pd.DataFrame(summaries).astype({"gap_percent": float})
    figure = new_figure(f"{title}: the gap against K", height=6)
    panels = {"gap": "gap: the largest V* - V", "gap_percent": "gap, as % of V* in that state"}
    for axes, (column, label) in zip(figure.subplots(2), panels.items(), strict=True):
        _plot_gaps(axes, runs, column)
        _scale_gap_axis(axes, runs[column])
        _scale_k_axis(axes, runs["max_k"])
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axes.set(xlabel="K, the most abstract states", ylabel=label)
        axes.grid(alpha=0.25)
    add_footer(figure, keys_of(figure))
    return figure


def _plot_gaps(axes: Axes, runs: pd.DataFrame, column: str) -> None:
    for i, method in enumerate(dict.fromkeys((*METHODS, *runs["method"]))):
        curve = runs[runs["method"] == method].groupby("max_k")[column].median()
        if len(curve):
            axes.plot(
                curve,
                label=method,
                marker=METHOD_MARKERS[i % len(METHOD_MARKERS)],
                markersize=5,
                color=METHOD_COLOURS[i % len(METHOD_COLOURS)],
                linewidth=2.2 if i < 2 else 1.1,
                zorder=9 - i / 2,
                clip_on=False,
            )


def _scale_gap_axis(axes: Axes, gaps: pd.Series) -> None:
    """Logarithmic if the gaps span a wide range, but linear near 0, which must be shown."""
    positive = gaps[gaps > 0]
    if positive.empty:
        axes.set_ylim(0, 1)
        return
    if positive.max() > 30 * positive.min():
        smallest_shown = max(positive.min(), positive.max() / 1e4)
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(smallest_shown)), linscale=0.5)
    axes.set_ylim(0, 1.3 * positive.max())


def _scale_k_axis(axes: Axes, ks: pd.Series) -> None:
    if ks.max() > 20 * ks.min():
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
