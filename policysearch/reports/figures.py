"""Several figures by name, as `plot` gives them."""

from collections.abc import Callable

from matplotlib.figure import Figure

from policysearch.errors import check_choice
from policysearch.numerics.compute import ensure_threads
from policysearch.reports.page import Page

Drawings = dict[str, Callable[[], Figure]]  # how to draw each figure, by its name


class Figures(dict[str, Figure]):
    """A notebook shows them all."""

    def _repr_html_(self) -> str:
        page = Page("")
        for name, figure in self.items():
            page.figures(figure, description=name)
        return page.fragment()


def draw_named(drawings: Drawings, name: str | None) -> Figures | Figure:
    """The one with this name, or with None all of them."""
    with ensure_threads():
        if name is None:
            return Figures({each: draw() for each, draw in drawings.items()})
        check_choice("figure called", name, drawings)
        return drawings[name]()
