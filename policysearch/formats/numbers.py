"""Numbers as people write them: with decimal commas, thousands marks, percentages, fractions and units."""

from fractions import Fraction

import numpy as np
import pandas as pd

from policysearch.formats.labels import PLAIN_NUMBER
from policysearch.numerics.compute import Array

# 1.500 is 1.5 where the decimal mark is a point, and 1500 where it is a comma.
TWO_WAYS = "[+\u2212-]?[1-9][0-9]{0,2}[.,][0-9]{3}(?:[ \u00a0\u202f]?%)?"
GROUPED = {  # numbers with thousands marks, by their decimal mark
    ".": r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?%?",
    ",": r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?%?",
}
# Three groups: a currency sign, the number, and a unit after it.
WITH_UNIT = "^([$€£¥]?) ?([+\u2212-]?(?:[0-9][0-9., \u00a0\u202f']*)?[0-9])\\s*((?:/[^0-9]|[^0-9\\s.,+/_:–-]).*)?$"


def without_spaces(cells: pd.Series) -> pd.Series:
    """1 000 as 1000, and a typographic minus as a plain one."""
    cells = cells.str.replace("\u2212", "-")
    return cells.str.replace("(?<=\\d)[ \u00a0\u202f'](?=\\d{3}|%)", "", regex=True)


def decimal_marks(cells: pd.Series) -> set[str]:
    """The decimal marks that these cells prove: 0,5 and 1.200.000 prove a comma, and 1.500 proves nothing."""
    cells = without_spaces(cells.drop_duplicates())
    cells = cells[~cells.str.fullmatch(TWO_WAYS)]
    marks = set()
    for mark, grouped in GROUPED.items():
        plain = rf"[+-]?\d*[{mark}]\d+(?:[eE][+-]?\d+)?%?"
        if cells.str.fullmatch(plain).any() or cells.str.fullmatch(grouped).any():
            marks.add(mark)
    return marks


def parse(cells: pd.Series, mark: str = ".") -> Array:
    """The cells as floats, with NaN where they are not numbers.

    Args:
        mark: the decimal mark of those cells that read two ways, such as 1.500.

    >>> parse(pd.Series(["0,5", "25%", "1/4", "1.500", "many"]), mark=",").tolist()
    [0.5, 0.25, 0.25, 1500.0, nan]
    """
    if mark == "." and cells.str.fullmatch(PLAIN_NUMBER.pattern).all():
        return cells.astype(float).to_numpy()
    cells = _fractions_as_decimals(cells)
    cells = without_spaces(cells)
    cells = _without_thousands_marks(cells, mark)
    is_percentage = cells.str.endswith("%").to_numpy()
    cells = cells.str.replace(",", ".", regex=False).str.removesuffix("%")
    is_number = cells.str.fullmatch(r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)")
    values = cells.where(is_number, "nan").astype(float).to_numpy()
    return values / np.where(is_percentage, 100, 1)


def _fractions_as_decimals(cells: pd.Series) -> pd.Series:
    is_fraction = cells.str.fullmatch(r"\d+ ?/ ?[1-9]\d*")
    if not is_fraction.any():
        return cells
    fractions = [Fraction(cell.replace(" ", "")) for cell in cells[is_fraction]]
    cells = cells.copy()
    cells[is_fraction] = [repr(float(fraction)) for fraction in fractions]
    return cells


def _without_thousands_marks(cells: pd.Series, mark: str) -> pd.Series:
    two_ways = cells.str.fullmatch(TWO_WAYS)
    for decimal, thousands in ((".", ","), (",", ".")):
        grouped = cells.str.fullmatch(GROUPED[decimal]) & (~two_ways | (mark == decimal))
        cells = cells.mask(grouped, cells.str.replace(thousands, "", regex=False))
    return cells


def split_units(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The number and the unit in cells such as "8 m" and "$5". Both are empty where a cell has no such form."""
    groups = cells.str.extract(WITH_UNIT).fillna("")
    currency, number, unit = groups[0], groups[1], groups[2]
    return number, currency + unit
