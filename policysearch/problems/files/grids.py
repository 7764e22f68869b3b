"""A matrix, or a table of state variables, in a text file or a sheet."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from policysearch.formats import numbers
from policysearch.formats.labels import Labels, column_key, is_count, match, match_key
from policysearch.formats.layouts import RawArray
from policysearch.formats.tables import BLANKS, Table, with_header
from policysearch.numerics.compute import Array
from policysearch.problems.files.variables import as_numeric
from policysearch.problems.tabular.states import LABEL_COLUMNS, START, TERMINAL

MOST_TITLES = 4
NO_VARIABLES = ("start", "initial", "isstart", "terminal", "isterminal", "absorbing", "done")
REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks")
CORNERS = (*LABEL_COLUMNS, "from", "states", "fromto", "from/to", "from\\to")


def read_matrix(grid: Table, fits: Callable[[int, int], bool]) -> RawArray:
    """Numbers, with or without a header and row names.

    Text marks those out. Where they could be numbers themselves, they are if the matrix only `fits` without them.
    """
    grid.use(grid.cells)
    cells = grid.cells.to_numpy(copy=True)
    if grid.separator == " " and len(cells) > 1 and cells[0, -1] == "" and (cells[1:, -1] != "").all():
        cells[0] = np.roll(cells[0], 1)  # R's write.table gives row names no heading
    text = np.isnan(numbers.parse(pd.Series(cells.ravel(), dtype=str))).reshape(cells.shape)
    text[text] = ~pd.Series(cells[text], dtype=str).str.casefold().isin(BLANKS).to_numpy()
    top, left = _margins(cells, text, fits)
    if text[top:, left:].any():
        row, column = np.argwhere(text[top:, left:])[0] + (top, left)
        raise grid.error(
            grid.cells.index[row],
            f"{cells[row, column]!r} is not a number; a matrix has text only in its header and first column, and a "
            "table of transitions has the columns from, action, to and probability.",
            grid.cells.columns[column],
        )
    grid.without_lines(np.arange(len(cells)) < top - 1).use(())
    body = cells[top:, left:]
    lines = grid.cells.index[top:].repeat(body.shape[1])
    matrix = RawArray.of(grid.parse_numbers(pd.Series(body.ravel(), lines, str)).reshape(body.shape), "cells")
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


def read_states(grid: Table, count: int, labels: Labels | None) -> pd.DataFrame:
    """A column of numbers is a numeric variable, and one of text is categorical. `labels` are the model's own."""
    if grid.cells.shape[1] > 1:
        table = with_header(grid, {})
    else:  # a list, in which nothing but the count tells a header or a title from a label
        above = grid.cells.iloc[: max(0, min(len(grid.cells) - count, MOST_TITLES)), 0]
        headed = column_key(grid.cells.iat[0, 0]) in LABEL_COLUMNS or np.isfinite(numbers.parse(above)).any()
        top = 1 if headed else len(above)
        name = grid.cells.iat[top - 1, 0] if top else "state"
        table = grid.without_lines(np.arange(len(grid.cells)) < top - 1)
        table = replace(
            table, cells=grid.cells.iloc[top:].set_axis([name], axis=1), places={name: grid.cells.columns[0]}
        )
    for name in table.cells:
        if column_key(name) in NO_VARIABLES:
            remedy = f"call it {START} or {TERMINAL} if it holds those"
            raise table.account.refusal(table.path, "column", name, "where the process starts or ends", remedy)
        if column_key(name) in ("reward", "rewards"):
            remedy = "give them with problem.rewards"
            raise table.account.refusal(table.path, "column", name, "the states' rewards", remedy)
    named = [name for name in table.cells if not name.startswith("column ") or (table.cells[name] != "").all()]
    named = [name for name in named if column_key(name) not in REMARKS]
    keys = [name for name in named if column_key(name) in LABEL_COLUMNS]
    keys += [name for name in named if not keys and _repeats_labels(table.cells[name], labels)][:1]
    table = table.reading(labels=keys, either=[name for name in named if name not in keys])
    columns = {name: _read_variable(table, name) for name in table.cells}
    if keys and column_key(keys[0]) not in LABEL_COLUMNS:  # labels such as "8 m" name a state and measure it too
        columns["state"] = table.cells[keys[0]].to_numpy(object)
    return pd.DataFrame(columns)


def _repeats_labels(cells: pd.Series, labels: Labels | None) -> bool:
    """Whether the column holds the model's labels, which would be lost if it were read as numbers."""
    return bool(cells.str.contains(r"^\W?\d.*[^\d.]").any()) and match(tuple(cells), labels) is not None


def _read_variable(table: Table, name: str) -> Array:
    cells = table.labels(name)
    if (values := as_numeric(table, cells, name)) is not None:
        return values
    spellings = cells.drop_duplicates()
    keys = spellings.map(match_key)
    if not keys.duplicated().any():
        return cells.to_numpy(object)
    merged = cells.map(dict(zip(spellings, spellings.groupby(keys).transform("first"), strict=True)))
    # Categories that differ by case alone are one, unless that is all that tells two states apart, as in Aa and aa.
    alike = table.cells.assign(**{name: merged}).duplicated().sum() > table.cells.duplicated().sum()
    return (cells if alike else merged).to_numpy(object)
