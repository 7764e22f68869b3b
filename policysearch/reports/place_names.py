"""Names beside the points of a map, wherever there is room for them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from policysearch.numerics.compute import Array
from policysearch.reports.lettering import POINTS_PER_INCH, fold, text_width

SIZE = 9  # points, as are all lengths here
LINE_HEIGHT = 1.25 * SIZE
PADDING = 2
GAPS = (1, 12, 28, 48)  # between a dot and its name, tried in turn; all but the first get a pointer
DIRECTIONS = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1))
LETTERS = 18  # to a line
KEEP_CLEAR_UP_TO = 60  # dots; on a fuller map, names may cover those that have none
BOX: dict[str, Any] = {"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
POINTER: dict[str, Any] = {"color": "#555555", "linewidth": 0.6, "zorder": 2.5}


def place_names(axes: Axes, positions: Array, names: Sequence[str], wanted: Sequence[int], radius: float) -> int:
    """Name some dots so that no name covers another or leaves the panel, and return how many found room.

    The figure's layout must have been fixed.

    Args:
        positions: (dots, 2), in the panel's data.
        names: of all the dots.
        wanted: the dots to name, the most important first.
        radius: of a dot, in points.
    """
    axes.apply_aspect()
    axes.set_autoscale_on(False)
    to_points = POINTS_PER_INCH / axes.figure.dpi
    dots = axes.transData.transform(positions) * to_points
    panel = Bbox(axes.bbox.get_points() * to_points)
    kept_clear = dots if len(dots) <= KEEP_CLEAR_UP_TO else dots[list(wanted)]
    taken = [Bbox([dot - radius, dot + radius]) for dot in kept_clear]
    placed = 0
    for index in wanted:
        label = fold(names[index], LETTERS)
        for box, gap in _places_around(dots[index], radius, label):
            if not _is_inside(box, panel) or box.count_overlaps(taken):
                continue
            centre = box.get_points().mean(axis=0)
            offset = tuple(centre - dots[index])
            style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": SIZE, "bbox": BOX}
            axes.annotate(label, positions[index], offset, textcoords="offset points", **style)
            if gap > GAPS[0]:
                nearest = np.clip(dots[index], box.min, box.max)
                end = axes.transData.inverted().transform(nearest / to_points)
                axes.plot(*np.transpose([positions[index], end]), **POINTER)
            taken.append(box)
            placed += 1
            break
    return placed


def _places_around(dot: Array, radius: float, label: str) -> Iterator[tuple[Bbox, float]]:
    """The boxes that a label could take, the nearest first, each with its gap from the dot."""
    width = text_width(label, SIZE) * POINTS_PER_INCH
    height = LINE_HEIGHT * (1 + label.count("\n"))
    half = np.array([width, height]) / 2 + PADDING
    for gap in GAPS:
        for direction in DIRECTIONS:
            centre = dot + np.array(direction) * (half + radius + gap)
            yield Bbox([centre - half, centre + half]), gap


def _is_inside(box: Bbox, panel: Bbox) -> bool:
    return panel.contains(*box.min) and panel.contains(*box.max)
