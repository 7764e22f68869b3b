"""A panel that shows something about each state, such as its action: against one variable, or as a map of two."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator

from policysearch.core.text import plain_number
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array
from policysearch.reports.choices import Choice
from policysearch.reports.lettering import fold, shorten
from policysearch.reports.style import COLOURS, palette

MOST_POINTS = 20_000
MOST_CELLS = 300  # along a map's side
MARKED_UP_TO = 45  # points of a curve
LEGEND_UP_TO = 20  # categories that are all named
BLOCKS_UP_TO = 8  # ordered settings that get a block each, and not a smooth scale
LEVEL_LETTERS = 32  # that fit side by side under a narrow panel
SHADES = ListedColormap(matplotlib.colormaps["YlGnBu"](np.linspace(0.1, 1, 256)))  # none is white, as a gap is


class ColourKey:
    """The colours for the settings that a choice takes, and the bar that explains them."""

    def __init__(self, choice: Choice, settings: Array) -> None:
        self.choice = choice
        self.used = np.unique(settings[~np.isnan(settings)])
        count = len(self.used)
        self.has_blocks = not choice.ordered or count <= (BLOCKS_UP_TO if choice.discrete else 1)
        self.colours: Colormap = ListedColormap(self._block_colours()) if self.has_blocks else SHADES
        self.scale = Normalize(-0.5, count - 0.5) if self.has_blocks else Normalize(self.used[0], self.used[-1])

    def _block_colours(self) -> list[Any]:
        if self.choice.ordered:
            return list(SHADES(np.linspace(0, 0.9, len(self.used))))
        if len(self.choice.names) <= len(COLOURS):  # each keeps its colour, whichever others are used
            return [COLOURS[int(code)] for code in self.used]
        return palette(len(self.used))

    def positions(self, settings: Array) -> Array:
        """Where these settings are on the scale."""
        if not self.has_blocks:
            return settings
        return np.where(np.isnan(settings), np.nan, np.searchsorted(self.used, settings))

    def colours_of(self, settings: Array) -> Array:
        return self.colours(self.scale(self.positions(settings)))

    def draw(self, panels: Sequence[Axes]) -> None:
        """Add the bar to the right of these panels."""
        figure = panels[0].figure
        mappable = ScalarMappable(self.scale, self.colours)
        if not self.has_blocks:
            bar = figure.colorbar(mappable, ax=panels, aspect=20 if len(panels) == 1 else 30)
            label_choice(bar.ax.yaxis, self.choice, self.used)
            return
        count = len(self.used)
        bar = figure.colorbar(mappable, ax=panels, shrink=min(1, 0.14 * count), aspect=min(24, 2.2 * count))
        ticks = range(0, count, math.ceil(count / LEGEND_UP_TO))
        names = [self.choice.names.get(self.used[tick]) or plain_number(self.used[tick]) for tick in ticks]
        bar.set_ticks(ticks, labels=_fitted(names))
        bar.ax.tick_params(length=0)
        bar.ax.set_title(fold(self.choice.variable.name, 12), loc="left")


def draw_against(axes: Axes, variable: Variable, values: Array, choice: Choice, settings: Array) -> None:
    """The setting at each of one variable's values: a curve, or for categories a row of dots for each."""
    order = np.argsort(values)[:: math.ceil(len(values) / MOST_POINTS)]
    values = values[order]
    settings = settings[order]
    if choice.ordered:
        axes.plot(
            values,
            settings,
            color=COLOURS[0],
            linewidth=2,
            linestyle="none" if variable.categories else "solid",
            marker="o" if len(values) <= MARKED_UP_TO or variable.categories else "none",
            markersize=4.5,
            drawstyle="steps-mid" if choice.discrete and len(values) > MARKED_UP_TO else "default",
        )
        label_choice(axes.yaxis, choice, settings)
    else:
        _draw_rows(axes, values, choice, settings)
    label_axis(axes.xaxis, variable)
    axes.grid(alpha=0.25)


def _draw_rows(axes: Axes, values: Array, choice: Choice, settings: Array) -> None:
    """A row for each category, or where they are many for each that is used."""
    key = ColourKey(choice, settings)
    rows = np.array(list(choice.names)) if len(choice.names) <= len(COLOURS) else key.used
    size = np.clip(3000 / len(values), 30, 100)
    colours = key.colours_of(settings)
    axes.scatter(values, np.searchsorted(rows, settings), s=size, c=colours, linewidths=0, zorder=2)
    axes.set_ylim(-0.5, len(rows) - 0.5)
    label_axis(axes.yaxis, Variable.categorical(choice.variable.name, tuple(choice.names[row] for row in rows)))


def draw_map(axes: Axes, variables: Sequence[Variable], values: Array, key: ColourKey, settings: Array) -> None:
    """Each state in the colour of its setting: as a cell where the values (2, states) fill a grid, or as a dot."""
    xs, column = np.unique(values[0], return_inverse=True)
    ys, row = np.unique(values[1], return_inverse=True)
    positions = key.positions(settings)
    fills_a_grid = min(len(xs), len(ys)) > 1 and len(xs) * len(ys) <= 4 * len(settings)
    if fills_a_grid:
        grid = np.full((len(ys), len(xs)), np.nan)
        grid[row, column] = positions
        columns = _spread(len(xs), MOST_CELLS)
        rows = _spread(len(ys), MOST_CELLS)
        cells = grid[np.ix_(rows, columns)]
        axes.pcolormesh(xs[columns], ys[rows], cells, cmap=key.colours, norm=key.scale, shading="nearest")
    else:
        shown = _spread(len(settings), MOST_POINTS)
        size = np.clip(8000 / len(shown), 8, 80)
        x, y = values[:, shown]
        axes.scatter(x, y, s=size, c=positions[shown], cmap=key.colours, norm=key.scale, linewidths=0)
    label_axis(axes.xaxis, variables[0])
    label_axis(axes.yaxis, variables[1])


def _spread(count: int, most: int) -> Array:
    """Up to `most` of the positions 0, ..., count - 1, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def label_axis(axis: Axis, variable: Variable) -> None:
    """Name an axis after a variable, with ticks at its categories or at whole numbers where it has those."""
    axis.set_label_text(fold(variable.name, 30))
    if variable.categories:
        ticks = range(0, len(variable.categories), math.ceil(len(variable.categories) / LEGEND_UP_TO))
        names = [variable.categories[tick] for tick in ticks]
        if axis.axis_name == "y":  # type: ignore[attr-defined]
            axis.set_ticks(ticks, _fitted(names))
        elif len(names) * max(map(len, names)) <= LEVEL_LETTERS:
            axis.set_ticks(ticks, names)
        else:
            axis.set_ticks(
                ticks, [shorten(name, 20) for name in names], rotation=45, ha="right", rotation_mode="anchor"
            )
    elif variable.whole or (float(variable.low).is_integer() and 2 < variable.high - variable.low < 15):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=variable.whole, min_n_ticks=2))


def label_choice(axis: Axis, choice: Choice, settings: Array) -> None:
    """Label an axis that shows these settings. Numbered actions are marked by their own names."""
    label_axis(axis, choice.variable)
    if not choice.ordered:
        return
    known = settings[~np.isnan(settings)]
    if len(known) and np.ptp(known):
        low, high = known.min(), known.max()
    else:  # one setting means little without the others
        low, high = choice.variable.low, choice.variable.high
        margin = 0.05 * (high - low)
        axis.set_view_interval(low - margin, high + margin)
    if choice.names:
        numbers = np.array(sorted(number for number in choice.names if low <= number <= high))
        ticks = _well_spaced(numbers)
        axis.set_ticks(ticks, [shorten(choice.names[tick], 22) for tick in ticks])


def _well_spaced(numbers: Array) -> list[float]:
    """Some of these sorted numbers, far enough apart to be named. Of many, those that are nearest to round ones."""
    span = numbers[-1] - numbers[0]
    if len(numbers) > BLOCKS_UP_TO:
        numbers = _roundest(numbers)
    ticks = [numbers[0]]
    for number in numbers[1:]:
        if number - ticks[-1] >= span / 12:
            ticks.append(number)
    return ticks


def _roundest(numbers: Array) -> Array:
    """Evenly spaced round numbers that are among these, or failing that the nearest to such."""
    for most_gaps in (7, 6, 5, 4):
        locator = MaxNLocator(most_gaps, steps=[1, 2, 4, 5, 10])
        round_ones = np.array(locator.tick_values(numbers[0], numbers[-1]))
        round_ones = round_ones[np.isclose(round_ones, round_ones.clip(numbers[0], numbers[-1]))]
        nearest = numbers[np.abs(numbers - round_ones[:, None]).argmin(axis=1)]
        if np.allclose(nearest, round_ones):
            break
    return nearest


def _fitted(names: Sequence[str]) -> list[str]:
    """Names to stand one above the other. A few have room for two lines each."""
    return [fold(name, 16) if len(names) <= BLOCKS_UP_TO else shorten(name, 24) for name in names]
