"""Text tables and workbooks as tidy grids of cells, however people have saved them."""

from pathlib import Path

import numpy as np
import pandas as pd

from policysearch.errors import PolicySearchError
from policysearch.formats import numbers
from policysearch.formats.account import Account
from policysearch.formats.reading import check_unpacked_size, existing_file, parsing
from policysearch.formats.tables import TOP_ROWS, Table
from policysearch.formats.text_tables import read_text_table
from policysearch.formats.workbooks import read_workbook

MAX_TABLE_BYTES = 500 * 10**6
SPREADSHEETS = (".xlsx", ".xlsm")


def read_grids(path: str | Path, account: Account) -> dict[str, Table]:
    """A grid for each visible sheet of a workbook, or one for a text table, less empty rows, columns and notes."""
    file = existing_file(path, MAX_TABLE_BYTES)
    grids = {}
    for name, untidy in _read_cells(file, account).items():
        grid = _tidy(untidy)
        if grid.cells.size:
            grids[name] = grid
    if not grids:
        raise PolicySearchError(f"{file} has no cells to be seen; check that it is the right file, and is not hidden.")
    return grids


def _read_cells(file: Path, account: Account) -> dict[str, Table]:
    if file.suffix.lower() in SPREADSHEETS:
        with parsing(file, "an Excel workbook"):
            check_unpacked_size(file, MAX_TABLE_BYTES)
            sheets = read_workbook(file, account)
            return {title: Table(file, cells, separator="", account=account, sheet=title) for title, cells in sheets}
    with parsing(file, "a text table"):
        cells, separator = read_text_table(file)
        return {file.stem: Table(file, cells, separator, account)}


def _tidy(grid: Table) -> Table:
    """Strip the cells, drop empty rows and columns, and set notes aside."""
    cells = grid.cells.fillna("").astype(str).apply(_strip)
    grid.cells = cells[(cells != "").any(axis=1)]
    if not grid.cells.empty:
        grid = grid.without_lines(_find_notes(grid.cells))
        grid.cells = grid.cells.loc[:, (grid.cells != "").any()]
    return grid


def _strip(column: pd.Series) -> pd.Series:
    """Take off outer spaces, and the apostrophe that keeps a spreadsheet from running text as a formula."""
    return column.str.strip().str.replace(r"^'([=+\-@])", r"\1", regex=True)


def _find_notes(cells: pd.DataFrame) -> np.ndarray:
    """Which lines are comments, titles above a wider table, or text that is alone in its row and its column."""
    filled = (cells != "").to_numpy()
    widths = filled.sum(axis=1)
    usual_width = np.median(widths)

    is_marked = cells.iloc[:, 0].str.match(r"#\s|#$|sep=").to_numpy()
    is_comment = is_marked & (widths < usual_width)

    is_title = np.logical_and.accumulate((widths == 1) | is_comment) & (usual_width > 1)
    last_title = is_title.sum() - 1
    if is_title.any() and _heads_one_column(cells.iloc[last_title:]):
        is_title[last_title] = False

    columns_of_one_cell = filled[:, filled.sum(axis=0) == 1]
    is_stray = (widths == 1) & columns_of_one_cell.any(axis=1)
    if is_stray.any():
        texts = cells[is_stray].sum(axis=1).astype(str)  # each row's one cell
        is_stray[is_stray] = np.isnan(numbers.parse(texts)) & (len(cells) > 1)
    return is_comment | is_title | is_stray


def _heads_one_column(cells: pd.DataFrame) -> bool:
    """Whether the first line is no title, but a heading beside row names that have none, as pandas and R write it."""
    if len(cells) < 2:
        return False
    filled_below = cells.columns[cells.iloc[1] != ""]
    if len(filled_below) != 2:
        return False
    column = cells[filled_below[1]]
    if not column.iloc[0]:
        return False
    # Text that is followed by numbers would be the heading itself.
    is_text = np.isnan(numbers.parse(column.iloc[1:TOP_ROWS]))
    return not is_text[0] or bool(is_text.all())
