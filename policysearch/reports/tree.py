"""A decision tree, read from left to right."""

import textwrap
from typing import Any

from matplotlib.figure import Figure

from policysearch.policies.conditions import in_words
from policysearch.policies.tree_policy import TreePolicy
from policysearch.policies.trees import Branch, Node, count_leaves, leaves
from policysearch.reports.style import new_figure, palette, styled

MOST_LEAVES = 64


@styled
def draw_tree(policy: TreePolicy, title: str) -> Figure:
    routes = list(leaves(policy.tree))
    depth = max(len(route) for route, _ in routes)
    figure = new_figure(title, width=max(7, 3 + 2 * depth), height=1.4 + 0.62 * len(routes))
    axes = figure.subplots()
    colours = palette(len(routes))

    def draw(node: Node, x: int, first_leaf: int) -> float:
        """Draw a subtree at depth x, with leaf number n at height n, and return the height of its root."""
        box: dict[str, Any] = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": "#555555"}
        if isinstance(node, Branch):
            yes_height = draw(node.yes, x + 1, first_leaf)
            no_height = draw(node.no, x + 1, first_leaf + count_leaves(node.yes))
            y = (yes_height + no_height) / 2
            text = in_words(((node.question, True),), policy.variables) + "?"
            for answer, height in (("yes", yes_height), ("no", no_height)):
                axes.plot([x, x, x + 1], [y, height, height], color="#999999", linewidth=1, zorder=0)
                axes.annotate(answer, (x + 0.3, height), (0, 2), textcoords="offset points", fontsize=8, style="italic")
        else:
            y = first_leaf
            text = policy.options[node]
            box |= {"edgecolor": colours[first_leaf], "linewidth": 2.5}
        wrapped = textwrap.fill(text, 20, max_lines=3, placeholder="…")
        axes.text(x, y, wrapped, ha="center", va="center", fontsize=8.5, bbox=box)
        return y

    draw(policy.tree, x=0, first_leaf=0)
    axes.set(xlim=(-0.5, depth + 0.5), ylim=(len(routes) - 0.5, -0.5))
    axes.set_axis_off()
    return figure
