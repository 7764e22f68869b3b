"""What all figures share. They are built without pyplot, so they need no display and keep no global state."""

import textwrap
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#555555")
GREY = "#C8C8C8"
TITLE_LETTERS_PER_INCH = 9
STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "legend.frameon": False,
    "figure.dpi": 120,
}
Arguments = ParamSpec("Arguments")


class StyledFigure(Figure):
    """A figure that keeps the style when it is saved."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # tick labels are made when drawn
            warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
            super().savefig(*args, pil_kwargs={"compress_level": 3}, **kwargs)


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Decorate a function that draws a figure, so that it draws in the shared style."""

    @wraps(draw)
    def in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(STYLE):
            return draw(*args, **kwargs)

    return in_style


def new_figure(title: str, width: float = 8, height: float = 4.8) -> Figure:
    figure = StyledFigure(figsize=(width, height), layout="constrained")
    figure.suptitle(textwrap.fill(title, int(TITLE_LETTERS_PER_INCH * width)), fontweight="bold")
    return figure


def palette(count: int) -> list[Any]:
    """So many colours: distinct ones up to 20, and beyond that a gradient."""
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    if count <= 20:
        distinct = matplotlib.colormaps["tab20"]
        return [distinct(i) for i in range(count)]
    gradient = matplotlib.colormaps["viridis"]
    return [gradient(i / (count - 1)) for i in range(count)]
