"""What all figures share. They are built without pyplot, so they need no display and keep no global state.

A figure is as wide as a page's text, which also reads well on a phone. It grows downward when it has more to show.
"""

import io
import math
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
from matplotlib.axes import Axes
from matplotlib.collections import Collection, QuadMesh
from matplotlib.figure import Figure

from policysearch.reports.lettering import wrap_to_width

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#555555")
GREY = "#C8C8C8"
WIDTH = 6.4  # inches
TITLE_SIZE = 11  # points
TITLE_LINE = 0.19  # inches
NOTEBOOK_DPI = 110
SVG_DPIS = (150, 100, 72)  # for the images in an SVG, tried in turn until it is small enough
MOST_SVG_BYTES = 500_000
MOST_VECTOR_MARKS = 800  # dots and segments in a figure; each takes about 200 bytes of SVG
MOST_VECTOR_POINTS = 5000  # of a line
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "text.usetex": False,
    "font.size": 10,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial", "Helvetica"],  # an SVG's reader may lack the first
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "figure.dpi": 200,
    "figure.autolayout": False,  # this and the next let a layout stay fixed
    "figure.constrained_layout.use": False,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "policysearch",  # the same ids every time
    "pdf.fonttype": 42,  # TrueType, which journals ask for
}
FORMAT_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
Arguments = ParamSpec("Arguments")


@contextmanager
def _in_style() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s)Glyph .* missing|constrained_layout not applied")
        yield


class StyledFigure(Figure):
    """A figure that keeps the style when it is saved, in any format, and that shows itself in a notebook."""

    def savefig(self, fname: Any, **kwargs: Any) -> None:
        """As in Matplotlib. The same figure always gives the same bytes."""
        is_path = isinstance(fname, str | os.PathLike)
        suffix = Path(fname).suffix.removeprefix(".") if is_path else ""
        kind = (kwargs.get("format") or suffix).lower()
        options = FORMAT_OPTIONS.get(kind, {}) | kwargs
        _rasterize_dense_parts(self)
        with _in_style():  # tick labels are made when drawn
            if kind != "svg":
                super().savefig(fname, **options)
                return
            svg = self._as_svg(options)
        if is_path:
            Path(fname).write_bytes(svg.encode())
        else:
            fname.write(svg if isinstance(fname, io.TextIOBase) else svg.encode())

    def _as_svg(self, options: dict[str, Any]) -> str:
        for dpi in [options["dpi"]] if "dpi" in options else SVG_DPIS:
            buffer: Any = io.StringIO()
            settings: dict[str, Any] = options | {"format": "svg", "dpi": dpi}
            super().savefig(buffer, **settings)
            if buffer.tell() <= MOST_SVG_BYTES:
                break
        return NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", buffer.getvalue())

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=NOTEBOOK_DPI)
        return buffer.getvalue()


def _rasterize_dense_parts(figure: Figure) -> None:
    """Have vector formats hold meshes, crowds of dots and very long lines as images."""
    collections = [collection for axes in figure.axes for collection in axes.collections]
    marks = 0
    for collection in sorted(collections, key=_count_marks):
        marks += _count_marks(collection)
        if isinstance(collection, QuadMesh) or marks > MOST_VECTOR_MARKS:  # a vector mesh shows seams
            collection.set_rasterized(True)
    for axes in figure.axes:
        for line in axes.lines:
            if len(line.get_path()) > MOST_VECTOR_POINTS:
                line.set_rasterized(True)


def _count_marks(collection: Collection) -> int:
    if isinstance(collection, QuadMesh):
        return 0
    offsets: Any = collection.get_offsets()
    return max(len(offsets), len(collection.get_paths()))


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Decorate a function that draws a figure, so that it draws in the shared style."""

    @wraps(draw)
    def in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with _in_style():
            return draw(*args, **kwargs)

    return in_style


def new_figure(title: str, width: float = WIDTH, height: float = 4.2) -> Figure:
    """A figure of so many inches, and a little higher if its title takes several lines."""
    heading = wrap_to_width(title, width - 0.3, TITLE_SIZE, bold=True)
    height += TITLE_LINE * heading.count("\n")
    figure = StyledFigure(figsize=(width, height), layout="constrained")
    figure.suptitle(heading, fontsize=TITLE_SIZE, fontweight="bold")
    return figure


def add_panels(figure: Figure, count: int, columns: int) -> list[Axes]:
    """So many panels, row by row. The last one takes up the rest of its row, which leaves no gap."""
    grid = figure.add_gridspec(math.ceil(count / columns), columns)
    places = [grid[place] for place in range(count - 1)]
    places.append(grid[-1, (count - 1) % columns :])
    return [figure.add_subplot(place) for place in places]


def fix_layout(figure: Figure) -> None:
    """Arrange the panels once and for all. Positions on the page can then be measured, and saving is quicker."""
    engine = figure.get_layout_engine()
    if engine is None:
        return
    with _in_style():
        engine.execute(figure)
        figure.set_layout_engine(None)


def palette(count: int) -> list[Any]:
    """So many colours: distinct ones up to 20, and beyond that a gradient."""
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    if count <= 20:
        distinct = matplotlib.colormaps["tab20"]
        return [distinct(i) for i in range(count)]
    gradient = matplotlib.colormaps["viridis"]
    return [gradient(i / (count - 1)) for i in range(count)]
