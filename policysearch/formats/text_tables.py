"""CSV and other text tables, in any encoding and with any usual separator."""

import csv
import io
from itertools import islice
from pathlib import Path

import pandas as pd
from bs4.dammit import UnicodeDammit

from policysearch.errors import PolicySearchError
from policysearch.formats.tables import TOP_ROWS


def read_text_table(file: Path) -> tuple[pd.DataFrame, str]:
    """The cells as text, indexed by their line from 1, and the separator that was found."""
    text = UnicodeDammit(file.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise PolicySearchError(f"{file} is not a text table; save it as CSV in UTF-8, or as .xlsx.")
    stream = io.StringIO(text, newline=None)
    top = [line for line in islice(stream, 4 * TOP_ROWS) if line.strip()]
    if not top:
        raise PolicySearchError(f"{file} is empty; check that it is the right file.")
    separator, width = _find_separator(top)
    stream.seek(0)
    cells = pd.read_csv(
        stream,
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        index_col=False,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return cells.set_axis(cells.index + 1), separator


def _find_separator(lines: list[str]) -> tuple[str, int]:
    """The first separator that cuts more than half of the lines, and the most cells that it gives in a line.

    A comma or a space can also stand inside a cell, so those two are tried last.
    """
    counts = {}
    for separator in "\t;|, ":
        rows = csv.reader((line.strip(" \n") for line in lines), delimiter=separator, skipinitialspace=True)
        counts[separator] = [len(row) for row in rows]
    for separator, widths in counts.items():
        if 2 * sum(width > 1 for width in widths) > len(widths):
            return separator, max(widths)
    return ",", max(counts[","], default=1)
