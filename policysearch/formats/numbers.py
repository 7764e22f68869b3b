"""Numbers as people write them: with decimal commas, thousands marks, percentages, fractions and units."""

from fractions import Fraction

import numpy as np
import pandas as pd

from policysearch.formats.labels import PLAIN_NUMBER
from policysearch.numerics.compute import Array

# 1.500 is 1.5 where the decimal mark is a point, and 1500 where it is a comma.
TWO_WAYS = "[+\u2212-]?[1-9][0-9]{0,2}[.,][0-9]{3}(?:[ \u00a0\u202f]?%)?"
GROUPED = {  # by the decimal mark
    ".": r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?%?",
    ",": r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?%?",
}
WITH_UNIT = "^([$€£¥]?) ?([+\u2212-]?(?:[0-9][0-9., \u00a0\u202f']*)?[0-9])\\s*((?:/[^0-9]|[^0-9\\s.,+/_:–-]).*)?$"


def without_spaces(cells: pd.Series) -> pd.Series:
    """1 000 as 1000, and a typographic minus as a plain one."""
    return cells.str.replace("\u2212", "-").str.replace("(?<=\\d)[ \u00a0\u202f'](?=\\d{3}|%)", "", regex=True)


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
    """The cells as numbers, NaN where they are not. `mark` is the decimal mark of those that read two ways."""
    if mark == "." and cells.str.fullmatch(PLAIN_NUMBER.pattern).all():
        return cells.astype(float).to_numpy()
    if (fraction := cells.str.fullmatch(r"\d+ ?/ ?[1-9]\d*")).any():
        cells = cells.copy()
        cells[fraction] = [repr(float(Fraction(cell.replace(" ", "")))) for cell in cells[fraction]]
    cells = without_spaces(cells)
    two_ways = cells.str.fullmatch(TWO_WAYS)
    for decimal, thousands in (".,", ",."):
        grouped = cells.str.fullmatch(GROUPED[decimal]) & (~two_ways | (mark == decimal))
        cells = cells.mask(grouped, cells.str.replace(thousands, "", regex=False))
    percent = cells.str.endswith("%").to_numpy()
    cells = cells.str.replace(",", ".", regex=False).str.removesuffix("%")
    numeric = cells.str.fullmatch(r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)")
    return cells.where(numeric, "nan").astype(float).to_numpy() / np.where(percent, 100, 1)


def split_units(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The number and the unit in cells such as "8 m" and "$5". Both are empty where a cell has no such form."""
    currency, number, unit = (column for _, column in cells.str.extract(WITH_UNIT).fillna("").items())
    return number, currency + unit
