"""Text tables and workbooks as grids of cells, however people have saved them."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from policysearch.errors import PolicySearchError
from policysearch.formats import numbers
from policysearch.formats.account import Account
from policysearch.formats.reading import check_unpacked_size, existing_file, parsing
from policysearch.formats.tables import TOP_ROWS, UNCALCULATED, Table

MAX_TABLE_BYTES = 500 * 10**6
MAX_CELLS = 10**8  # of a sheet, in the rows and columns that hold anything
SPREADSHEETS = (".xlsx", ".xlsm")

Cells = dict[int, dict[int, str]]  # by line, and by column from 0


def read_grids(path: str | Path, account: Account) -> dict[str, Table]:
    """Every cell of a text table, or of each visible sheet of a workbook, less empty rows, columns and notes."""
    file = existing_file(path, MAX_TABLE_BYTES)
    if file.suffix.lower() in SPREADSHEETS:
        with parsing(file, "an Excel workbook"):
            check_unpacked_size(file, MAX_TABLE_BYTES)
            raw = {name: Table(file, cells, "", account, name) for name, cells in _read_workbook(file, account)}
    else:
        with parsing(file, "a text table"):
            raw = {file.stem: Table(file, *_read_text(file), account)}
    grids = {name: grid for name, table in raw.items() if (grid := _tidy(table)).cells.size}
    if not grids:
        raise PolicySearchError(f"{file} has no cells to be seen; check that it is the right file, and is not hidden.")
    return grids


def _read_workbook(file: Path, account: Account) -> Iterator[tuple[str, pd.DataFrame]]:
    """A formula that was never calculated is stored with no value, or with 0 and a request to calculate it."""
    import openpyxl

    with zipfile.ZipFile(file) as members:
        books = [name for name in members.namelist() if name.endswith("workbook.xml")]
        stale = any(b'fullCalcOnLoad="1"' in members.read(name) for name in books)
    with (
        warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not read
        closing(openpyxl.load_workbook(file, read_only=True)) as as_typed,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as as_calculated,
    ):
        for sheet in as_typed.worksheets:
            if sheet.sheet_state != "visible":
                account.leave(file, f"hidden sheet {sheet.title!r}")
                continue
            cells: Cells = {}
            formulas = set()
            for cell in _stored_cells(sheet):
                if cell.data_type == "f":
                    formulas.add((cell.row, cell.column))
                if cell.value is not None:
                    cells.setdefault(cell.row, {})[cell.column - 1] = _text(cell.value)
            if formulas:
                results = [c for c in _stored_cells(as_calculated[sheet.title]) if (c.row, c.column) in formulas]
                placeholders = stale and not any(cell.value for cell in results)
                for cell in results:
                    missing = placeholders or (cell.value is None and cell.data_type == "n")
                    cells[cell.row][cell.column - 1] = UNCALCULATED if missing else _text(cell.value)
            yield sheet.title, _as_frame(cells, file)


def _stored_cells(sheet: Any) -> Iterator[Any]:
    from openpyxl.cell.read_only import EMPTY_CELL

    sheet.reset_dimensions()  # or every row is padded to the farthest cell of the sheet
    return (cell for row in sheet.iter_rows() for cell in row if cell is not EMPTY_CELL)


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def _as_frame(cells: Cells, file: Path) -> pd.DataFrame:
    columns = sorted(set[int]().union(*cells.values()))
    if len(cells) * len(columns) > MAX_CELLS:
        raise PolicySearchError(f"A sheet of {file} spans over {MAX_CELLS:,} cells; save the table alone, as CSV.")
    rows = [[row.get(column, "") for column in columns] for row in cells.values()]
    return pd.DataFrame(rows, list(cells), columns, dtype=str)


def _read_text(file: Path) -> tuple[pd.DataFrame, str]:
    text = UnicodeDammit(file.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise PolicySearchError(f"{file} is not a text table; save it as CSV in UTF-8, or as .xlsx.")
    stream = io.StringIO(text, newline=None)
    top = [line for _, line in zip(range(4 * TOP_ROWS), stream, strict=False) if line.strip()]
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
    """The separator that cuts the most lines into equally many cells, and the most cells in a line.

    A comma or a space can also stand inside a cell, so another separator wins if it cuts most lines.
    """
    counts = {}
    for separator in "\t;|, ":
        rows = csv.reader((line.strip(" \n") for line in lines), delimiter=separator, skipinitialspace=True)
        counts[separator] = [len(row) for row in rows]
    for separator, widths in counts.items():
        if 2 * sum(width > 1 for width in widths) > len(widths):
            return separator, max(widths)
    return ",", max(counts[","], default=1)


def _tidy(grid: Table) -> Table:
    """The apostrophe that keeps a spreadsheet from running text as a formula is taken off."""
    cells = grid.cells.fillna("").astype(str)
    cells = cells.apply(lambda column: column.str.strip().str.replace(r"^'([=+\-@])", r"\1", regex=True))
    grid.cells = cells[(cells != "").any(axis=1)]
    if not grid.cells.empty:
        grid = grid.without_lines(_notes(grid.cells))
        grid.cells = grid.cells.loc[:, (grid.cells != "").any()]
    return grid


def _notes(cells: pd.DataFrame) -> np.ndarray:
    """Which lines are comments, titles above a wider table, or text that is alone in its row and its column."""
    filled = (cells != "").to_numpy()
    widths = filled.sum(axis=1)
    usual = np.median(widths)
    comment = cells.iloc[:, 0].str.match(r"#\s|#$|sep=").to_numpy() & (widths < usual)
    title = np.logical_and.accumulate((widths == 1) | comment) & (usual > 1)
    if title.any() and _heads_one_column(cells.iloc[title.sum() - 1 :]):
        title[title.sum() - 1] = False
    apart = (widths == 1) & (filled[:, filled.sum(axis=0) == 1]).any(axis=1)
    if apart.any():
        apart[apart] = np.isnan(numbers.parse(cells[apart].sum(axis=1).astype(str))) & (len(cells) > 1)
    return comment | title | apart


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
