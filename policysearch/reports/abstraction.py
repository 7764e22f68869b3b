"""The figures of a K-MDP: its groups, its policy graph, and the gap against K."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter
from scipy.sparse import csr_array

from policysearch.core.problem import KnownProblem
from policysearch.core.spaces import Variable
from policysearch.numerics.compute import Array
from policysearch.reports.states import LEGEND_UP_TO, draw_states
from policysearch.reports.style import COLOURS, new_figure, palette, styled

GRAPH_UP_TO, LEAST_CHANCE = 12, 0.005
MOST_VARIABLES = 40
METHODS = ("min_gap", "rules", "a_star_d", "q_d", "kmeans", "q_epsilon_greedy", "q_epsilon_ilp")


@styled
def draw_groups(problem: KnownProblem, groups: Array, actions: Sequence[str], title: str) -> Figure:
    """With over two variables, each axis runs through the combinations of half of them."""
    variables, values = problem.variables, problem.observe(problem.list_states())
    labels = [
        f"{group}: {action}" if len(actions) <= LEGEND_UP_TO else str(group) for group, action in enumerate(actions)
    ]
    profiled = len(variables) > 2 and len(actions) <= LEGEND_UP_TO
    figure = new_figure(title, 10, 9 if profiled else 5)
    axes = figure.subplots(1 + profiled, squeeze=False)[:, 0]
    if profiled:
        _draw_profiles(axes[1], variables[:MOST_VARIABLES], values[:MOST_VARIABLES], groups)
    if len(variables) > 2:
        order = np.argsort([variable.site or 0 for variable in variables], kind="stable")
        halves = np.array_split(order, 2)
        values = np.array([pd.DataFrame(values[rows].T).groupby(list(range(len(rows)))).ngroup() for rows in halves])
        names = [f"combinations, from {variables[rows[0]].name} to {variables[rows[-1]].name}" for rows in halves]
        variables = tuple(Variable(name, 0, row.max()) for name, row in zip(names, values, strict=True))
    draw_states(axes[0], variables, values, groups, labels, "abstract state")
    return figure


def _draw_profiles(axes: Axes, variables: Sequence[Variable], values: Array, groups: Array) -> None:
    rows = {}
    for variable, row in zip(variables, values, strict=True):
        for code, category in enumerate(variable.categories[:3]):
            rows[f"{variable.name}: {category}"] = row == code
        if not variable.categories:
            rows[variable.name] = (row - variable.low) / (variable.high - variable.low or 1)
    means = pd.DataFrame(rows).groupby(groups).mean().iloc[:, :MOST_VARIABLES]
    image = axes.imshow(means, "Blues", aspect="auto", vmin=0, vmax=1)
    axes.set_xticks(range(means.shape[1]), means.columns, rotation=45, ha="right", fontsize=8)
    axes.set(yticks=means.index, ylabel="abstract state", title="What the members have in common")
    axes.figure.colorbar(image, ax=axes, label="mean, as a share of the range")


@styled
def draw_graph(chain: csr_array, actions: Sequence[str], title: str) -> Figure:
    """The abstract policy's moves: as arrows, or with many states as a matrix."""
    figure, count = new_figure(title, 8, 7.5), len(actions)
    axes, moves = figure.subplots(), chain.tocoo()
    if count > GRAPH_UP_TO:
        shown = np.argsort(moves.data)[-100_000:]
        size = max(1.0, (400 / count) ** 2)
        cells = axes.scatter(
            moves.col[shown],
            moves.row[shown],
            size,
            moves.data[shown],
            marker="s",
            cmap="Blues",
            vmin=0,
            vmax=1,
            linewidths=0,
        )
        axes.set(
            xlabel="to abstract state", ylabel="from abstract state", xlim=(-0.5, count - 0.5), ylim=(count - 0.5, -0.5)
        )
        axes.locator_params(integer=True)
        figure.colorbar(cells, ax=axes, label="probability")
        return figure
    angles = np.pi / 2 - 2 * np.pi * np.arange(count) / count
    centres, radius = np.column_stack([np.cos(angles), np.sin(angles)]) * (count > 1), min(0.27, 2.3 / count)
    colours, stays = palette(count), chain.diagonal()
    nodes = [
        Circle(tuple(centre), radius, linewidth=4, facecolor="white", edgecolor=colour, zorder=3)
        for centre, colour in zip(centres, colours, strict=True)
    ]
    for group, (node, action) in enumerate(zip(nodes, actions, strict=True)):
        axes.add_patch(node)
        text = f"{group}\n{textwrap.fill(action, 15, max_lines=3, placeholder='…')}\nstays {stays[group]:.2f}"
        x, y = centres[group]
        axes.text(x, y, text, ha="center", va="center", fontsize=9 if count <= 8 else 6.5, zorder=4)
    box = {"boxstyle": "round,pad=0.1", "facecolor": "white", "linewidth": 0.8}
    for source, target, chance in zip(moves.row, moves.col, moves.data, strict=True):
        if source != target and chance >= LEAST_CHANCE:
            start, end, colour = centres[source], centres[target], colours[source]
            look: Any = {"arrowstyle": "-|>", "mutation_scale": 16, "color": colour, "linewidth": 0.7 + 3.5 * chance}
            ends: Any = {"patchA": nodes[source], "patchB": nodes[target], "shrinkB": 4}
            axes.add_patch(FancyArrowPatch(start, end, connectionstyle="arc3,rad=0.15", **look, **ends))
            along, t = end - start, 0.42 if count > 3 else 0.5
            x, y = start + t * along + 0.3 * t * (1 - t) * np.array([along[1], -along[0]])
            axes.text(x, y, f"{chance:.2f}", ha="center", va="center", fontsize=8, bbox=box | {"edgecolor": colour})
    axes.set(xlim=(-1.35, 1.35), ylim=(-1.35, 1.35), aspect="equal")
    axes.set_axis_off()
    figure.supxlabel(f"Chances in one step; those under {LEAST_CHANCE} are left out.", fontsize=9)
    return figure


@styled
def draw_gap_curve(summaries: Sequence[Mapping[str, Any]], title: str) -> Figure:
    """From the results of `reduce` on one problem. Repeats give their median."""
    runs = pd.DataFrame(summaries).astype({"gap_percent": float})
    figure = new_figure(f"{title}: the gap against K", 11, 5)
    panels = {"gap": "gap: the largest V* - V", "gap_percent": "gap, as % of V* in that state"}
    for axes, (column, label) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for i, method in enumerate(dict.fromkeys((*METHODS, *runs["method"]))):
            if len(curve := runs[runs["method"] == method].groupby("max_k")[column].median()):
                look: Any = {
                    "marker": "osD^vPX"[i % 7],
                    "color": COLOURS[(0, 1, 2, 3, 4, 5, 7)[i % 7]],
                    "markersize": 5,
                }
                axes.plot(curve, label=method, linewidth=2.2 if i < 2 else 1.1, zorder=9 - i / 2, clip_on=False, **look)
        positive = runs[column][runs[column] > 0]
        if len(positive) and positive.max() > 30 * positive.min():
            axes.set_yscale(
                "symlog", linthresh=10 ** np.floor(np.log10(max(positive.min(), positive.max() / 1e4))), linscale=0.5
            )
        if runs["max_k"].max() > 20 * runs["max_k"].min():
            axes.set_xscale("log")
            axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axes.set(
            xlabel="K, the most abstract states", ylabel=label, ylim=(0, 1.3 * positive.max() if len(positive) else 1)
        )
        axes.grid(alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=7)
    return figure
