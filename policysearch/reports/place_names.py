"""Names beside the points of a map, wherever there is room for them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from policysearch.numerics.compute import Array
from policysearch.reports.lettering import POINTS_PER_INCH, fold, text_width

SIZE = 9  # points, as are all lengths here
LINE_HEIGHT = 1.25 * SIZE
PADDING = 2
TOUCHING = 1  # the gap between a dot and a name that needs no pointer
GAPS = (TOUCHING, 12)
CROWDED_GAPS = (10, 22, 36)  # among many dots, only a pointer tells which is meant
CROWDED_FROM = 60  # dots
DIRECTIONS = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1))
LETTERS = 18  # to a line
BOX = {"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
TEXT: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": SIZE, "bbox": BOX, "textcoords": "offset points"}


class Place(NamedTuple):
    """Where a name could stand."""

    box: Bbox
    pointer: Path | None  # from the dot's edge to the box


def place_names(axes: Axes, positions: Array, names: Sequence[str], wanted: Sequence[int], radius: float) -> None:
    """Name some dots, as far as that is possible with no name covering another or leaving the panel.

    A name covers no dot either, except on a crowded map. There it covers as few as it can. The figure's layout must
    have been fixed.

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
    is_crowded = len(dots) >= CROWDED_FROM
    kept_clear = [Bbox([dot - radius, dot + radius]) for dot in (dots[list(wanted)] if is_crowded else dots)]
    taken: list[Place] = []
    for index in wanted:
        label = fold(names[index], LETTERS)
        places = _places_around(dots[index], radius, label, CROWDED_GAPS if is_crowded else GAPS)
        free = [place for place in places if _is_inside(place.box, panel) and _is_free(place, kept_clear, taken)]
        if not free:
            continue
        best = min(free, key=lambda place: place.box.count_contains(dots))
        taken.append(best)
        offset = best.box.get_points().mean(axis=0) - dots[index]
        axes.annotate(label, positions[index], tuple(offset), **TEXT)
        if best.pointer is not None:
            ends = axes.transData.inverted().transform(np.divide(best.pointer.vertices, to_points))
            axes.plot(*ends.T, color="black", linewidth=0.7)


def _places_around(dot: Array, radius: float, label: str, gaps: Sequence[float]) -> Iterator[Place]:
    """The nearest come first."""
    width = text_width(label, SIZE) * POINTS_PER_INCH
    height = LINE_HEIGHT * (1 + label.count("\n"))
    half = np.array([width, height]) / 2 + PADDING
    for gap in gaps:
        for direction in np.array(DIRECTIONS):
            centre = dot + direction * (half + radius + gap)
            dots_edge = dot + radius * direction / np.linalg.norm(direction)
            pointer = Path([dots_edge, centre - direction * half]) if gap > TOUCHING else None
            yield Place(Bbox([centre - half, centre + half]), pointer)


def _is_inside(box: Bbox, panel: Bbox) -> bool:
    return panel.contains(*box.min) and panel.contains(*box.max)


def _is_free(place: Place, kept_clear: list[Bbox], taken: list[Place]) -> bool:
    if place.box.count_overlaps(kept_clear + [other.box for other in taken]):
        return False
    return not any(_crosses(place.pointer, other.box) or _crosses(other.pointer, place.box) for other in taken)


def _crosses(pointer: Path | None, box: Bbox) -> bool:
    return pointer is not None and pointer.intersects_bbox(box, filled=False)
