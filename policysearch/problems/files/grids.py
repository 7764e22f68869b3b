"""A matrix, or a table of state variables, in a text file or a sheet."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from policysearch.formats import numbers
from policysearch.formats.labels import Labels, column_key, is_count, match, match_key
from policysearch.formats.raw_array import RawArray
from policysearch.formats.tables import BLANKS, Table, with_header
from policysearch.numerics.compute import Array
from policysearch.problems.files.variables import as_numeric
from policysearch.problems.tabular.states import LABEL_COLUMNS, START, TERMINAL

MOST_TITLES = 4  # lines above a list of states
NOT_VARIABLES = ("start", "initial", "isstart", "terminal", "isterminal", "absorbing", "done")
REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks")
CORNERS = (*LABEL_COLUMNS, "from", "states", "fromto", "from/to", "from\\to")  # in the top left of a labelled matrix

ShapeTest = Callable[[int, int], bool]  # whether a matrix may have this height and width


def read_matrix(grid: Table, fits: ShapeTest) -> RawArray:
    """A matrix of numbers, with or without a header and row names. Blank cells are NaN.

    Text shows where those labels are. A first row or column that could be labels or numbers, such as 1, 2, 3, is
    taken as labels if the matrix only `fits` without it.
    """
    grid.use(grid.cells)
    cells = grid.cells.to_numpy(copy=True)
    if grid.separator == " " and len(cells) > 1 and cells[0, -1] == "" and (cells[1:, -1] != "").all():
        cells[0] = np.roll(cells[0], 1)  # R's write.table gives row names no heading
    is_text = _is_text(cells)
    top, left = _margins(cells, is_text, fits)
    if is_text[top:, left:].any():
        row, column = np.argwhere(is_text[top:, left:])[0] + (top, left)
        raise grid.error(
            grid.cells.index[row],
            f"{cells[row, column]!r} is not a number; a matrix has text only in its header and first column, and a "
            "table of transitions has the columns from, action, to and probability.",
            grid.cells.columns[column],
        )
    is_title = np.arange(len(cells)) < top - 1
    grid.without_lines(is_title).use(columns=())  # names the titles as unused

    body = cells[top:, left:]
    lines = grid.cells.index[top:].repeat(body.shape[1])
    values = grid.parse_numbers(pd.Series(body.ravel(), index=lines, dtype=str))
    row_labels = _as_labels(cells[top:, 0]) if left else None
    column_labels = _as_labels(cells[top - 1, left:]) if top else None
    return replace(RawArray.of(values.reshape(body.shape), "cells"), labels=(row_labels, column_labels))


def _is_text(cells: Array) -> Array:
    """Which cells are neither numbers nor blank."""
    values = numbers.parse(pd.Series(cells.ravel(), dtype=str))
    is_text = np.isnan(values).reshape(cells.shape)
    is_blank = pd.Series(cells[is_text], dtype=str).str.casefold().isin(BLANKS).to_numpy()
    is_text[is_text] = ~is_blank
    return is_text


def _margins(cells: Array, is_text: Array, fits: ShapeTest) -> tuple[int, int]:
    """How many rows and how many columns of labels come before the numbers."""
    height, width = cells.shape
    if width == 1:
        leading_text = np.logical_and.accumulate(is_text[:-1, 0])
        return int(leading_text.sum()), 0

    has_row_names = is_text[1:, 0].sum() * 2 >= max(height - 1, 1)
    has_header = is_text[0, 1:].sum() * 2 >= width - 1
    corner = cells[0, 0]
    has_corner = height > 1 and (corner == "" or (is_text[0, 0] and column_key(corner) in CORNERS))
    if has_corner and (has_header or (cells[0, 1:] != "").all()):
        return 1, 1

    # Text gives the first guess. A row or a column that only counts may be labels too.
    top = int(has_header and height > 1)
    left = int(has_row_names)
    tops = [top]
    if not top and height > 1 and is_count(cells[0, left:].tolist(), prefix=""):
        tops.append(1)
    options = [(rows, left) for rows in tops]
    if not left:
        options += [(rows, 1) for rows in tops if is_count(cells[rows:, 0].tolist(), prefix="") or is_text[0, 0]]
    for rows, columns in options:
        if fits(height - rows, width - columns):
            return rows, columns
    return top, left


def _as_labels(cells: Array) -> Labels | None:
    return tuple(cells) if len(cells) and all(cells) else None


def read_states(grid: Table, count: int, labels: Labels | None) -> pd.DataFrame:
    """A table of states. A column of numbers is a numeric variable, and one of text is categorical.

    Args:
        count: how many states the model has.
        labels: the model's own labels, if it has any.
    """
    table = with_header(grid, required={}) if grid.cells.shape[1] > 1 else _list_as_table(grid, count)
    _refuse_other_parts(table)
    wanted = [name for name in table.cells if _describes_states(table, name)]
    label_columns = [name for name in wanted if column_key(name) in LABEL_COLUMNS]
    if not label_columns:
        label_columns = [name for name in wanted if _repeats_labels(table.cells[name], labels)][:1]
    variables = [name for name in wanted if name not in label_columns]
    table = table.reading(labels=label_columns, either=variables)
    columns = {name: _read_variable(table, name) for name in table.cells}
    # Labels such as "8 m" name a state and measure it too.
    if label_columns and column_key(label_columns[0]) not in LABEL_COLUMNS:
        columns["state"] = table.cells[label_columns[0]].to_numpy(object)
    return pd.DataFrame(columns)


def _list_as_table(grid: Table, count: int) -> Table:
    """A single column under its heading. Little but the number of states tells a heading or a title from a label."""
    surplus = min(max(len(grid.cells) - count, 0), MOST_TITLES)
    above = grid.cells.iloc[:surplus, 0]
    first_is_heading = column_key(grid.cells.iat[0, 0]) in LABEL_COLUMNS or np.isfinite(numbers.parse(above)).any()
    top = 1 if first_is_heading else len(above)
    heading = grid.cells.iat[top - 1, 0] if top else "state"
    is_title = np.arange(len(grid.cells)) < top - 1
    return replace(
        grid.without_lines(is_title),
        cells=grid.cells.iloc[top:].set_axis([heading], axis=1),
        places={heading: grid.cells.columns[0]},
    )


def _refuse_other_parts(table: Table) -> None:
    """Refuse a column that would be read as a state variable, but is named like another part of the model."""
    for name in table.cells:
        if column_key(name) in NOT_VARIABLES:
            remedy = f"call it {START} or {TERMINAL} if it holds those"
            raise table.account.refusal(table.path, "column", name, "where the process starts or ends", remedy)
        if column_key(name) in ("reward", "rewards"):
            remedy = "give them with problem.rewards"
            raise table.account.refusal(table.path, "column", name, "the states' rewards", remedy)


def _describes_states(table: Table, name: str) -> bool:
    """Whether a column is to be read. One of remarks is not, nor is one that has no heading and has gaps."""
    if column_key(name) in REMARKS:
        return False
    return not name.startswith("column ") or bool((table.cells[name] != "").all())


def _repeats_labels(cells: pd.Series, labels: Labels | None) -> bool:
    """Whether the column holds the model's labels, which would be lost if it were read as numbers."""
    has_number_with_text = bool(cells.str.contains(r"^\W?\d.*[^\d.]").any())
    return has_number_with_text and match(tuple(cells), labels) is not None


def _read_variable(table: Table, name: str) -> Array:
    """A column as floats, or as the text of its categories."""
    cells = table.labels(name)
    values = as_numeric(table, cells, name)
    if values is not None:
        return values
    spellings = cells.drop_duplicates()
    keys = spellings.map(match_key)
    if not keys.duplicated().any():
        return cells.to_numpy(object)
    # Categories that differ by case alone are one, unless that is all that tells two states apart, as in Aa and aa.
    first_spellings = spellings.groupby(keys).transform("first")
    merged = cells.map(dict(zip(spellings, first_spellings, strict=True)))
    repeats_if_merged = table.cells.assign(**{name: merged}).duplicated().sum()
    if repeats_if_merged > table.cells.duplicated().sum():
        return cells.to_numpy(object)
    return merged.to_numpy(object)
