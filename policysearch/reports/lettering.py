"""Measuring text, and making it fit."""

import textwrap
from collections.abc import Sequence

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

POINTS_PER_INCH = 72
MOST_LISTED = 6  # names, in a sentence


def text_width(text: str, size: float = 10, bold: bool = False) -> float:
    """The inches that the longest line takes in a font of so many points."""
    font = FontProperties(size=size, weight="bold" if bold else "normal")
    widths = [text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in text.split("\n")]
    return max(widths) / POINTS_PER_INCH


def wrap_to_width(text: str, inches: float, size: float = 10, bold: bool = False) -> str:
    """The text, broken into lines that are at most so wide."""
    wrapped = text
    while (width := text_width(wrapped, size, bold)) > inches:
        longest = max(map(len, wrapped.split("\n")))
        if longest == 1:
            break
        wrapped = textwrap.fill(text, max(1, int(longest * inches / width)))
    return wrapped


def shorten(name: str, letters: int) -> str:
    """A name on one line. A long one loses its middle, since names often differ only at one end.

    >>> shorten("North Fork of Cottonwood Creek 12", 20)
    'North Fork…Creek 12'
    """
    name = " ".join(name.split())
    if len(name) <= letters:
        return name
    head = letters // 2
    tail = letters - head - 1
    return f"{name[:head].rstrip()}…{name[-tail:].lstrip()}"


def fold(name: str, letters: int) -> str:
    """A name on up to two lines of about so many letters."""
    name = " ".join(name.split())
    longest = letters + letters // 4
    spaces = [place for place, letter in enumerate(name) if letter == " "]
    if len(name) <= letters or not spaces:
        return shorten(name, letters + letters // 2)
    middle = min(spaces, key=lambda place: abs(place - len(name) / 2))
    first = name[:middle]
    second = name[middle + 1 :]
    if len(first) > longest:
        first = first[: longest - 1] + "…"
    if len(second) > longest:
        second = "…" + second[1 - longest :]
    return f"{first}\n{second}"


def list_names(names: Sequence[str]) -> str:
    """Names for a caption, of which only the first few are spelled out.

    >>> list_names(["thin", "burn"])
    'thin, burn'
    """
    listed = ", ".join(shorten(name, 40) for name in names[:MOST_LISTED])
    return listed if len(names) <= MOST_LISTED else f"{listed} and {len(names) - MOST_LISTED:,} more"
