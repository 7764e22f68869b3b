"""A column that describes states: numbers, numbers with a unit, or categories."""

import numpy as np
import pandas as pd

from policysearch.formats import numbers
from policysearch.formats.labels import column_key
from policysearch.formats.tables import BLANKS, Table
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.states import LABEL_COLUMNS

CLASS = r"\d+\+|[<>≤≥]=? ?\d[\d.,]*|\d[\d.,]* ?[-–] ?\d[\d.,]*"  # such as 3+, <5 and 10-20
MEASURES = "mm cm m km ft in mg g kg t lb ha ac m2 km2 m² km² l ml h d day week month yr year $ € £".split()  # noqa: SIM905


def as_numeric(table: Table, cells: pd.Series, name: str) -> Array | None:
    """The numbers in a column, or None if it holds categories. A slip among numbers is refused."""
    distinct = cells.drop_duplicates()
    numeric = np.isfinite(numbers.parse(distinct))
    if column_key(name) in LABEL_COLUMNS:  # labels stay as they are written, unless all are plain numbers
        plain = numeric.all() and not distinct.str.contains(r"^0\d|[,/%]").any()
        _refuse_slips(table, distinct[~numeric & (numeric.mean() > 0.5)].loc[_is_slip], name)
        return table.parse_numbers(cells) if plain else None
    if numeric.all():
        return None if distinct.str.match(r"0\d").any() else _parse_apart(table, cells, name)
    amounts, units = numbers.split_units(distinct)
    measured = (units != "").to_numpy() & ~numeric & np.isfinite(numbers.parse(amounts))
    zero = numeric & (numbers.parse(distinct) == 0)  # which needs no unit
    kinds = units[measured].str.replace(r"(?<=[a-z]{2})s$", "", regex=True).drop_duplicates()
    if (measured | zero).all() and len(kinds) == 1:
        table.account.notes.append(f"{name} read in {units[measured].iloc[-1]}")
        return _parse_apart(table, numbers.split_units(cells)[0], name)
    if len(kinds) > 1 and kinds.str.casefold().isin(MEASURES).all():
        fault = f"{name!r} is in {kinds.iloc[1]} here, and in {kinds.iloc[0]} before; give all in one unit."
        raise table.error(kinds.index[1], fault, name)
    is_number = numeric | (measured & (len(kinds) == 1))
    words = distinct[~is_number & ~distinct.str.fullmatch(CLASS)]
    if is_number.mean() > 0.5 or (is_number.any() and _is_slip(words).all()):
        _refuse_slips(table, words, name)
        _refuse_slips(table, distinct[measured & is_number.all()], name)
    if is_number.any():
        table.account.notes.append(f"{name} read as categories, since it has {distinct[~is_number].iloc[0]!r}")
    return None


def _is_slip(cells: pd.Series) -> pd.Series:
    """Whether a cell stands for a missing number, and is no name."""
    cells = cells.str.casefold()
    return (cells.isin(BLANKS) & (cells != "none")) | cells.str.fullmatch(r"[?.*\-–—]+|n\.?[ad]\.?|[+-]?inf")


def _refuse_slips(table: Table, slips: pd.Series, name: str) -> None:
    for line, cell in slips.items():
        raise table.error(line, f"{name!r} is {cell!r}, but elsewhere a plain number; write one there too.", name)


def _parse_apart(table: Table, cells: pd.Series, name: str) -> Array:
    """As labels "1,1" and "1,10" are two states, and as numbers they are one."""
    values = table.parse_numbers(cells)
    with_comma = (cells.str.fullmatch(r"\d+,\d+") & ~cells.duplicated()).to_numpy()
    spellings = cells[with_comma]
    if (again := pd.Series(values[with_comma]).duplicated()).any():
        at = int(again.argmax())
        first = spellings.iloc[int((values[with_comma] == values[with_comma][at]).argmax())]
        fault = f"{spellings.iloc[at]!r} and {first!r} may be one state or two; spell them alike, or without a comma."
        raise table.error(spellings.index[at], fault, name)
    return values
