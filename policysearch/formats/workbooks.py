"""Excel workbooks, as a frame of text for each sheet."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from policysearch.errors import PolicySearchError
from policysearch.formats.account import Account
from policysearch.formats.tables import UNCALCULATED

MAX_CELLS = 10**8  # of a sheet, in the rows and columns that hold anything

Cells = dict[int, dict[int, str]]  # by line from 1, and by column from 0


def read_workbook(file: Path, account: Account) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each visible sheet's title and cells. A formula gives its stored result, or `UNCALCULATED` if it has none."""
    import openpyxl

    stale = _asks_to_be_calculated(file)
    with (
        warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not read
        closing(openpyxl.load_workbook(file, read_only=True)) as as_typed,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as as_calculated,
    ):
        for sheet in as_typed.worksheets:
            if sheet.sheet_state != "visible":
                account.leave(file, f"hidden sheet {sheet.title!r}")
                continue
            cells = _read_sheet(sheet, as_calculated[sheet.title], stale)
            yield sheet.title, _as_frame(cells, file)


def _asks_to_be_calculated(file: Path) -> bool:
    with zipfile.ZipFile(file) as members:
        books = [name for name in members.namelist() if name.endswith("workbook.xml")]
        return any(b'fullCalcOnLoad="1"' in members.read(name) for name in books)


def _read_sheet(as_typed: Any, as_calculated: Any, stale: bool) -> Cells:
    """The text of one sheet's cells, from its view with formulas and its view with their results.

    A formula that was never calculated is stored with no value, or with 0 in a `stale` workbook: one that asks to be
    calculated when it is opened.
    """
    cells: Cells = {}
    formulas = set()
    for cell in _stored_cells(as_typed):
        if cell.data_type == "f":
            formulas.add((cell.row, cell.column))
        if cell.value is not None:
            cells.setdefault(cell.row, {})[cell.column - 1] = _text(cell.value)
    if not formulas:
        return cells
    results = [cell for cell in _stored_cells(as_calculated) if (cell.row, cell.column) in formulas]
    only_placeholders = stale and not any(cell.value for cell in results)
    for cell in results:
        missing = only_placeholders or (cell.value is None and cell.data_type == "n")
        cells[cell.row][cell.column - 1] = UNCALCULATED if missing else _text(cell.value)
    return cells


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
    return pd.DataFrame(rows, index=list(cells), columns=columns, dtype=str)
