"""A state space of one or two variables, coloured by a label of each state, such as its action."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array
from policysearch.reports.style import COLOURS, palette

MOST_POINTS = 20_000
LEGEND_UP_TO = 20  # labels; more get a colour bar


def draw_states(
    axes: Axes, variables: Sequence[Variable], values: Array, codes: Array, labels: Sequence[str], what: str
) -> None:
    """Draw each state in the colour of its label. With one variable, the label is also the height.

    Args:
        values: the variables' values, with shape (variables, states).
        codes: each state's index into `labels`.
        what: what the labels are, such as "action".
    """
    colours = ListedColormap(palette(len(labels)))
    scale = Normalize(-0.5, len(labels) - 0.5)
    label_variable = Variable.categorical(what, tuple(labels))
    shown = np.linspace(0, len(codes) - 1, min(len(codes), MOST_POINTS)).astype(int)
    label_axis(axes.xaxis, variables[0])
    if len(variables) == 1:
        size = np.clip(3000 / len(shown), 12, 120)
        axes.scatter(values[0, shown], codes[shown], s=size, c=codes[shown], cmap=colours, norm=scale, linewidths=0)
        label_axis(axes.yaxis, label_variable)
        axes.grid(alpha=0.25)
        return

    label_axis(axes.yaxis, variables[1])
    xs, column = np.unique(values[0], return_inverse=True)
    ys, row = np.unique(values[1], return_inverse=True)
    fills_a_grid = min(len(xs), len(ys)) > 1 and len(xs) * len(ys) <= 4 * len(codes)
    if fills_a_grid:
        grid = np.full((len(ys), len(xs)), np.nan)
        grid[row, column] = codes
        axes.pcolormesh(xs, ys, grid, cmap=colours, norm=scale, shading="nearest")
    else:
        axes.scatter(values[0, shown], values[1, shown], s=14, c=codes[shown], cmap=colours, norm=scale, linewidths=0)

    used = np.unique(codes)
    if len(used) <= LEGEND_UP_TO:
        handles = [Patch(color=colours(scale(code))) for code in used]
        axes.legend(handles, [labels[code] for code in used], title=what, loc="center left", bbox_to_anchor=(1, 0.5))
    else:
        bar = axes.figure.colorbar(ScalarMappable(scale, colours), ax=axes)
        label_axis(bar.ax.yaxis, label_variable)


def draw_amounts(axes: Axes, variable: Variable, values: Array, amounts: Array) -> None:
    """Draw the amount that is taken in each state against the state's one variable."""
    stride = math.ceil(len(values) / MOST_POINTS)
    order = np.argsort(values)[::stride]
    axes.plot(values[order], amounts[order], ".-", markersize=3, color=COLOURS[0])
    label_axis(axes.xaxis, variable)
    axes.set_ylabel("amount taken")
    axes.grid(alpha=0.25)


def label_axis(axis: Axis, variable: Variable) -> None:
    axis.set_label_text(variable.name)
    names = variable.categories
    few_whole_numbers = float(variable.low).is_integer() and 2 < variable.high - variable.low < 15
    if names or few_whole_numbers:
        axis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    if names:
        axis.set_major_formatter(FuncFormatter(lambda x, _: names[round(x)][:24] if 0 <= x < len(names) else ""))
