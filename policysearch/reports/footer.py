"""The legend and the caption below a figure's panels."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from policysearch.reports.lettering import text_width, wrap_to_width
from policysearch.reports.style import COLOURS

CAPTION_SIZE = 10  # points
MARGIN = 0.08  # inches, as are the next two
KEY_WIDTH = 0.6  # of an entry's symbol and the space around it
SIDE_MARGINS = 0.3

Key = tuple[Artist, str]  # an entry of a legend: what is drawn, and its label


def add_footer(figure: Figure, keys: Sequence[Key] = (), caption: Sequence[str] = ()) -> None:
    """Add a legend, and below it a caption's sentences. The figure grows to hold them, so nothing is cut off."""
    width, height = figure.get_size_inches()
    used = 0.0
    if caption:
        text = wrap_to_width(" ".join(caption), width - SIDE_MARGINS, CAPTION_SIZE)
        style: dict[str, Any] = {"ha": "center", "va": "bottom", "fontsize": CAPTION_SIZE, "color": COLOURS[7]}
        words = figure.text(width / 2, MARGIN, text, transform=figure.dpi_scale_trans, **style)
        used = words.get_window_extent().y1 / figure.dpi + MARGIN
    if keys:
        used = _add_legend(figure, keys, bottom=used).get_window_extent().y1 / figure.dpi
    figure.set_size_inches(width, height + used)
    share = used / (height + used)
    engine: Any = figure.get_layout_engine()
    engine.set(rect=(0, share, 1, 1 - share))


def _add_legend(figure: Figure, keys: Sequence[Key], bottom: float) -> Artist:
    """In as many columns as fit, so many inches above the figure's lower edge."""
    room = figure.get_figwidth() - SIDE_MARGINS
    labels = [wrap_to_width(label, room - KEY_WIDTH) for _, label in keys]
    widths = [text_width(label) + KEY_WIDTH for label in labels]
    legend = figure.legend(
        [handle for handle, _ in keys],
        [""] * len(keys),  # the labels are set below, as Matplotlib may drop one that starts with an underscore
        loc="lower center",
        bbox_to_anchor=(figure.get_figwidth() / 2, bottom),
        bbox_transform=figure.dpi_scale_trans,
        ncols=len(keys) if sum(widths) <= room else max(1, int(room / max(widths))),
        columnspacing=1.4,
        borderaxespad=0.2,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return legend


def keys_of(figure: Figure) -> list[Key]:
    """An entry for each label that something in the panels has."""
    handles: dict[str, Artist] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            handles.setdefault(label, handle)
    return [(handle, label) for label, handle in handles.items()]
