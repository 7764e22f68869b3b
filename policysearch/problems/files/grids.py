"""A matrix, or a table of state variables, in a text file or a sheet."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from policysearch.core.compute import Array
from policysearch.problems.files.tables import BLANKS, Table, with_header
from policysearch.problems.labels import Labels, column_key, is_count, match_key
from policysearch.problems.layouts import RawArray
from policysearch.problems.states import LABEL_COLUMNS

MOST_TITLES = 4
CORNERS = (*LABEL_COLUMNS, "from", "states", "fromto", "from/to", "from\\to")


def read_matrix(grid: Table, fits: Callable[[int, int], bool]) -> RawArray:
    """Numbers, with or without a header and row names.

    Text marks those out. Where they could be numbers themselves, they are if the matrix only `fits` without them.
    """
    cells = grid.cells.to_numpy(copy=True)
    if grid.separator == " " and len(cells) > 1 and cells[0, -1] == "" and (cells[1:, -1] != "").all():
        cells[0] = np.roll(cells[0], 1)  # R's write.table gives row names no heading
    numbers = grid.parse_numbers(pd.Series(cells.ravel(), dtype=str)).reshape(cells.shape)
    text = np.isnan(numbers)
    text[text] = ~pd.Series(cells[text], dtype=str).str.casefold().isin(BLANKS).to_numpy()
    top, left = _margins(cells, text, fits)
    if text[top:, left:].any():
        row, column = np.argwhere(text[top:, left:])[0] + (top, left)
        raise grid.error(
            grid.cells.index[row],
            f"{cells[row, column]!r} is not a number; a matrix has text only in its header and first column, and a "
            "table of transitions has the columns from, action, to and probability.",
        )
    matrix = RawArray.of(numbers[top:, left:], "cells")
    rows, columns = cells[top:, 0] if left else (), cells[top - 1, left:] if top else ()
    matrix.labels = _labels(rows), _labels(columns)
    return matrix


def _margins(cells: Array, text: Array, fits: Callable[[int, int], bool]) -> tuple[int, int]:
    """How many rows and columns of labels come before the numbers."""
    height, width = cells.shape
    if width == 1:
        return int(np.logical_and.accumulate(text[:-1, 0]).sum()), 0
    named_rows = text[1:, 0].sum() * 2 >= max(height - 1, 1)
    cornered = height > 1 and (cells[0, 0] == "" or (text[0, 0] and column_key(cells[0, 0]) in CORNERS))
    headed = (cornered and (cells[0, 1:] != "").all()) or text[0, 1:].sum() * 2 >= width - 1
    if headed and cornered:
        return 1, 1
    top, left = int(headed and height > 1), int(named_rows)
    options = [(top, left)]
    if not top and height > 1 and is_count(cells[0, left:].tolist(), ""):
        options.append((1, left))
    if not left:
        options += [(t, 1) for t, _ in options if is_count(cells[t:, 0].tolist(), "") or text[0, 0]]
    return next(((t, x) for t, x in options if fits(height - t, width - x)), options[0])


def _labels(cells: Array | tuple[()]) -> Labels | None:
    return tuple(cells) if len(cells) and all(cells) else None


def read_states(grid: Table, count: int) -> pd.DataFrame:
    """A column of numbers is a numeric variable, and one of text is categorical."""
    if grid.cells.shape[1] > 1:
        table = with_header(grid, {})
    else:  # a list, in which nothing but the count tells a header or a title from a label
        above = grid.cells.iloc[: max(0, min(len(grid.cells) - count, MOST_TITLES)), 0]
        headed = column_key(grid.cells.iat[0, 0]) in LABEL_COLUMNS or np.isfinite(grid.parse_numbers(above)).any()
        top = 1 if headed else len(above)
        name = grid.cells.iat[top - 1, 0] if top else "state"
        table = Table(grid.path, grid.cells.iloc[top:].set_axis([name], axis=1), grid.separator)
    return pd.DataFrame({name: _read_variable(table, name) for name in table.cells})


def _read_variable(table: Table, name: str) -> Array:
    cells = table.labels(name)
    numbers = table.parse_numbers(cells)
    if np.isfinite(numbers).all() and not cells.str.match(r"0\d").any():
        return numbers
    words = cells[~np.isfinite(numbers)].str.casefold()
    mistyped = words.isin(BLANKS) | words.str.fullmatch(r"#.*|[+-]?inf\w*|[a-z ]*\d[\d.,．]*\s?[\w%]*")
    if mistyped.any() and np.isfinite(numbers).mean() > 0.5 and column_key(name) not in LABEL_COLUMNS:
        table.numbers(name)  # which names the cell that is not one
    spellings = cells.drop_duplicates()
    keys = spellings.map(match_key)
    if not keys.duplicated().any():
        return cells.to_numpy(object)
    merged = cells.map(dict(zip(spellings, spellings.groupby(keys).transform("first"), strict=True)))
    # Categories that differ by case alone are one, unless that is all that tells two states apart, as in Aa and aa.
    alike = table.cells.assign(**{name: merged}).duplicated().sum() > table.cells.duplicated().sum()
    return (cells if alike else merged).to_numpy(object)
