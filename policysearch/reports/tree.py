"""A decision tree, read from the top down like an outline, so that a deep one stays narrow."""

from typing import Any

from matplotlib.figure import Figure

from policysearch.policies.conditions import in_words
from policysearch.policies.tree_policy import TreePolicy
from policysearch.policies.trees import Branch, Node, count_leaves, leaves
from policysearch.reports.lettering import shorten, text_width
from policysearch.reports.style import WIDTH, new_figure, palette, styled

MOST_LEAVES = 64
INDENT = 0.6  # inches, as are the next two
ROW_HEIGHT = 0.36
MARGIN = 0.15
MOST_LETTERS = 60


@styled
def draw_tree(policy: TreePolicy, title: str) -> Figure:
    """A row for each question and each leaf. The answers to a question are indented below it."""
    routes = list(leaves(policy.tree))
    rows = 2 * len(routes) - 1
    figure = new_figure(title, height=0.6 + ROW_HEIGHT * rows)
    axes = figure.subplots()
    colours = iter(palette(len(routes)))

    def draw(node: Node, x: float, row: int) -> float:
        """Draw a subtree from this row down, x inches from the left, and return how far to the right it reaches."""
        box: dict[str, Any] = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": "#555555"}
        right = 0.0
        if isinstance(node, Branch):
            text = in_words(((node.question, True),), policy.variables) + "?"
            no_row = row + 2 * count_leaves(node.yes)
            for answer, child, child_row in (("yes", node.yes, row + 1), ("no", node.no, no_row)):
                axes.plot([x + 0.1, x + 0.1, x + INDENT], [row, child_row, child_row], color="#999999", linewidth=1)
                axes.annotate(answer, (x + 0.1, child_row), (4, 3), textcoords="offset points", style="italic")
                right = max(right, draw(child, x + INDENT, child_row))
        else:
            text = policy.options[node]
            box |= {"edgecolor": next(colours), "linewidth": 2.5}
        text = shorten(text, MOST_LETTERS)
        axes.text(x, row, text, va="center", bbox=box)
        return max(right, x + text_width(text))

    needed = draw(policy.tree, x=0, row=0)
    width = max(WIDTH, needed + 3 * MARGIN)
    figure.set_figwidth(width)
    spare = (width - MARGIN - needed) / 2
    axes.set(xlim=(-spare, needed + spare), ylim=(rows - 0.5, -0.5))
    axes.set_axis_off()
    return figure
