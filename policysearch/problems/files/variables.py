"""A column that describes states: numbers, numbers with a unit, or categories."""

import numpy as np
import pandas as pd

from policysearch.formats import numbers
from policysearch.formats.labels import column_key
from policysearch.formats.tables import BLANKS, Table
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.states import LABEL_COLUMNS

BIN = r"\d+\+|[<>≤≥]=? ?\d[\d.,]*|\d[\d.,]* ?[-–] ?\d[\d.,]*"  # such as 3+, <5 and 10-20
UNITS = "mm cm m km ft in mg g kg t lb ha ac m2 km2 m² km² l ml h d day week month yr year $ € £".split()  # noqa: SIM905


def as_numeric(table: Table, cells: pd.Series, name: str) -> Array | None:
    """The numbers in a column, or None if it holds categories. Numbers with a stray gap or word are refused.

    Args:
        table: where the cells come from, for its decimal mark, notes and errors.
        name: the column's heading.
    """
    distinct = cells.drop_duplicates()
    values = numbers.parse(distinct)
    is_plain = np.isfinite(values)
    if column_key(name) in LABEL_COLUMNS:  # labels stay as they are written, unless all are plain numbers
        if is_plain.mean() > 0.5:
            others = distinct[~is_plain]
            _refuse_among_numbers(table, others[_is_placeholder(others)], name)
        if is_plain.all() and not distinct.str.contains(r"^0\d|[,/%]").any():
            return table.parse_numbers(cells)
        return None
    if is_plain.all():
        are_codes = distinct.str.match(r"0\d").any()  # such as 007
        return None if are_codes else _parse_distinctly(table, cells, name)
    return _as_measurements(table, cells, name, distinct, values)


def _as_measurements(table: Table, cells: pd.Series, name: str, distinct: pd.Series, values: Array) -> Array | None:
    """`as_numeric` for a column that is not all plain numbers. It may still be numbers in one unit, such as "8 m".

    Args:
        distinct: the cells without repeats.
        values: those as plain numbers, with NaN where they are not.
    """
    is_plain = np.isfinite(values)
    amounts, units = numbers.split_units(distinct)
    has_unit = (units != "").to_numpy() & ~is_plain & np.isfinite(numbers.parse(amounts))
    singular_units = units[has_unit].str.replace(r"(?<=[a-z]{2})s$", "", regex=True).drop_duplicates()
    one_unit = len(singular_units) == 1
    if one_unit and (has_unit | (values == 0)).all():  # zero needs no unit
        table.account.notes.append(f"{name} read in {units[has_unit].iloc[-1]}")
        all_amounts, _ = numbers.split_units(cells)
        return _parse_distinctly(table, all_amounts, name)
    if len(singular_units) > 1 and singular_units.str.casefold().isin(UNITS).all():
        first, second = singular_units.iloc[:2]
        fault = f"{name!r} is in {second} here, and in {first} before; give all in one unit."
        raise table.error(singular_units.index[1], fault, name)

    is_number = (is_plain | has_unit) if one_unit else is_plain
    words = distinct[~is_number & ~distinct.str.fullmatch(BIN)]
    if is_number.mean() > 0.5 or (is_number.any() and _is_placeholder(words).all()):
        _refuse_among_numbers(table, words, name)
        if is_number.all():  # some have the unit, and others lack it
            _refuse_among_numbers(table, distinct[has_unit], name)
    if is_number.any():
        table.account.notes.append(f"{name} read as categories, since it has {distinct[~is_number].iloc[0]!r}")
    return None


def _is_placeholder(cells: pd.Series) -> pd.Series:
    """Which cells stand for a missing number, as NA and ? do. "None" may be a category."""
    cells = cells.str.casefold()
    is_blank = cells.isin(BLANKS) & (cells != "none")
    return is_blank | cells.str.fullmatch(r"[?.*\-–—]+|n\.?[ad]\.?|[+-]?inf")


def _refuse_among_numbers(table: Table, strays: pd.Series, name: str) -> None:
    """Refuse the first of these cells of a numeric column, if there are any."""
    if len(strays):
        fault = f"{name!r} is {strays.iloc[0]!r}, but elsewhere a plain number; write one there too."
        raise table.error(strays.index[0], fault, name)


def _parse_distinctly(table: Table, cells: pd.Series, name: str) -> Array:
    """The cells as numbers. "1,1" beside "1,10" is refused: as labels they are two states, and as numbers one."""
    values = table.parse_numbers(cells)
    with_comma = (cells.str.fullmatch(r"\d+,\d+") & ~cells.duplicated()).to_numpy()
    spellings = cells[with_comma]
    their_values = values[with_comma]
    is_repeat = pd.Series(their_values).duplicated()
    if is_repeat.any():
        later = int(is_repeat.argmax())
        earlier = int((their_values == their_values[later]).argmax())
        fault = (
            f"{spellings.iloc[later]!r} and {spellings.iloc[earlier]!r} may be one state or two; spell them alike, "
            "or without a comma."
        )
        raise table.error(spellings.index[later], fault, name)
    return values
