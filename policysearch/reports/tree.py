"""A decision tree, read from left to right."""

import textwrap

from matplotlib.figure import Figure

from policysearch.policies.rules import TreePolicy
from policysearch.policies.trees import Branch, Node, condition, count_leaves, leaves
from policysearch.reports.style import new_figure, palette, styled

MOST_LEAVES = 64


@styled
def draw_tree(policy: TreePolicy, title: str) -> Figure:
    routes = list(leaves(policy.tree))
    depth = max(len(route) for route, _ in routes)
    figure = new_figure(title, max(7, 3 + 2 * depth), 1.4 + 0.62 * len(routes))
    axes, colours = figure.subplots(), palette(len(routes))

    def draw(node: Node, x: int, first: int) -> float:
        """Returns the node's height; its leaves are numbered from `first`."""
        box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": "#555555"}
        if isinstance(node, Branch):
            heights = draw(node.yes, x + 1, first), draw(node.no, x + 1, first + count_leaves(node.yes))
            y, text = sum(heights) / 2, condition(((node.question, True),), policy.variables) + "?"
            for answer, height in zip(("yes", "no"), heights, strict=True):
                axes.plot([x, x, x + 1], [y, height, height], color="#999999", linewidth=1, zorder=0)
                axes.annotate(answer, (x + 0.3, height), (0, 2), textcoords="offset points", fontsize=8, style="italic")
        else:
            y, text = first, policy.options[node]
            box |= {"edgecolor": colours[first], "linewidth": 2.5}  # type: ignore[dict-item]
        axes.text(
            x,
            y,
            textwrap.fill(text, 20, max_lines=3, placeholder="…"),
            ha="center",
            va="center",
            fontsize=8.5,
            bbox=box,
        )
        return y

    draw(policy.tree, 0, 0)
    axes.set(xlim=(-0.5, depth + 0.5), ylim=(len(routes) - 0.5, -0.5))
    axes.set_axis_off()
    return figure
