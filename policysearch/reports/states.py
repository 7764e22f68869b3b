"""A state space of one or two variables, coloured by a label of each state, such as its action."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from policysearch.core.spaces import Variable
from policysearch.numerics.compute import Array
from policysearch.reports.style import COLOURS, palette

MOST_POINTS = 20_000
LEGEND_UP_TO = 20


def draw_states(
    axes: Axes, variables: Sequence[Variable], values: Array, codes: Array, labels: Sequence[str], what: str
) -> None:
    """State s, at `values[:, s]`, has the label `labels[codes[s]]`. With one variable, the label is the height."""
    colours = ListedColormap(palette(len(labels)))
    scale = Normalize(-0.5, len(labels) - 0.5)
    shown = np.linspace(0, len(codes) - 1, min(len(codes), MOST_POINTS)).astype(int)
    _label_axis(axes.xaxis, variables[0])
    if len(variables) == 1:
        size = np.clip(3000 / len(shown), 12, 120)
        axes.scatter(values[0, shown], codes[shown], size, codes[shown], cmap=colours, norm=scale, linewidths=0)
        _label_axis(axes.yaxis, Variable.categorical(what, tuple(labels)))
        axes.grid(alpha=0.25)
        return
    _label_axis(axes.yaxis, variables[1])
    (across, column), (up, row) = (np.unique(variable, return_inverse=True) for variable in values[:2])
    if min(len(across), len(up)) > 1 and len(across) * len(up) <= 4 * len(codes):
        grid = np.full((len(up), len(across)), np.nan)
        grid[row, column] = codes
        axes.pcolormesh(across, up, grid, cmap=colours, norm=scale, shading="nearest")
    else:
        axes.scatter(values[0, shown], values[1, shown], s=14, c=codes[shown], cmap=colours, norm=scale, linewidths=0)
    if len(used := np.unique(codes)) <= LEGEND_UP_TO:
        keys = [Patch(color=colours(scale(code))) for code in used]
        axes.legend(keys, [labels[code] for code in used], title=what, loc="center left", bbox_to_anchor=(1, 0.5))
    else:
        bar = axes.figure.colorbar(ScalarMappable(scale, colours), ax=axes)
        _label_axis(bar.ax.yaxis, Variable.categorical(what, tuple(labels)))


def draw_amounts(axes: Axes, variable: Variable, values: Array, amounts: Array) -> None:
    """For actions that are amounts."""
    order = np.argsort(values)[:: -(-len(values) // MOST_POINTS)]
    axes.plot(values[order], amounts[order], ".-", markersize=3, color=COLOURS[0])
    _label_axis(axes.xaxis, variable)
    axes.set_ylabel("amount taken")
    axes.grid(alpha=0.25)


def _label_axis(axis: Axis, variable: Variable) -> None:
    axis.set_label_text(variable.name)
    whole = variable.categories or (float(variable.low).is_integer() and 2 < variable.high - variable.low < 15)
    if whole:
        axis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    if names := variable.categories:
        axis.set_major_formatter(FuncFormatter(lambda x, _: names[round(x)][:24] if 0 <= x < len(names) else ""))
