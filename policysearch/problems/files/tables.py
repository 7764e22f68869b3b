"""The one reader of text tables and spreadsheets, as people really save them."""

import csv
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError
from policysearch.problems.files.reading import check_unpacked_size, existing_file, parsing
from policysearch.problems.labels import PLAIN_NUMBER, column_key

MAX_TABLE_BYTES = 500 * 10**6
SPREADSHEETS = (".xlsx", ".xlsm")
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
TOP_ROWS = 50  # the header is looked for in these
GROUPED = r"[+-]?[1-9]\d{0,2}(?:%s\d{3})+"


def is_blank(cell: str) -> bool:
    return cell.casefold() in BLANKS


@dataclass
class Table:
    """Cells as stripped text, indexed by their line in the file."""

    path: Path
    cells: pd.DataFrame
    separator: str
    whole: pd.DataFrame | None = None  # the table that these cells are some columns of

    @classmethod
    def of(cls, frame: pd.DataFrame, path: Path) -> "Table":
        """The grid of a data frame that was stored in a binary file."""
        cells = frame.astype(object).where(frame.notna(), "NA").map(str)
        rows = [list(map(str, frame.columns)), *cells.to_numpy().tolist()]
        return cls(path, pd.DataFrame(rows, index=range(1, len(rows) + 1)), "")

    def error(self, line: object, message: str) -> PolicySearchError:
        return PolicySearchError(f"{self.path}, line {line}: {message}")

    def labels(self, column: str) -> pd.Series:
        cells = self.cells[column]
        if (empty := cells == "").any():
            raise self.error(empty.idxmax(), f"{column!r} is empty; fill it in or delete the row.")
        return cells

    def numbers(self, column: str) -> Array:
        """A column in which every cell must be a finite number."""
        cells = self.cells[column]
        values = self.parse_numbers(cells)
        if not (finite := np.isfinite(values)).all():
            line = cells.index[finite.argmin()]
            raise self.error(line, f"{column!r} is {cells[line]!r}; write a plain number there.")
        return values

    def parse_numbers(self, cells: pd.Series) -> Array:
        """The cells as numbers, NaN where they are not. Decimal commas, percentages and fractions are understood."""
        dotted = cells[:TOP_ROWS][cells[:TOP_ROWS].str.contains(".", regex=False)]
        if len(dotted) and dotted.str.fullmatch(GROUPED % r"\.").all():  # 3.900, where other columns may have 0,12
            cells = self._without_commas(cells)
        if cells.str.fullmatch(PLAIN_NUMBER.pattern).all():
            return cells.astype(float).to_numpy()
        if (fraction := cells.str.fullmatch(r"\d+ ?/ ?[1-9]\d*")).any():
            ratios = cells[fraction].map(lambda cell: repr(float(Fraction(cell.replace(" ", "")))))
            cells = cells.where(~fraction, ratios)
        cells = cells.str.replace("\u2212", "-").str.replace("(?<=\\d)[ \u00a0\u202f'](?=\\d{3}|%)", "", regex=True)
        if cells.str.contains(",", regex=False).any():
            cells = self._without_commas(cells)
        percent = cells.str.endswith("%").to_numpy()
        cells = cells.str.removesuffix("%")
        numeric = cells.str.fullmatch(r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)")
        return cells.where(numeric, "nan").astype(float).to_numpy() / np.where(percent, 100, 1)

    def _without_commas(self, cells: pd.Series) -> pd.Series:
        """Read commas as decimal marks or as thousands, whichever the table's numbers show them to be."""
        everything = (self.cells if self.whole is None else self.whole).stack()
        numbers = everything[everything.str.fullmatch(r"[+-]?[\d.,]*\d([eE][+-]?\d+)? ?%?")]
        unsure = numbers.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
        sure = numbers[~unsure]
        thousands = sure.str.fullmatch(GROUPED % "," + r"(\.\d+)?")
        decimal = sure.str.contains(",", regex=False) & ~thousands
        if decimal.any():
            grouped = cells.str.fullmatch(GROUPED % r"\." + r"(,\d+)?")
            return cells.where(~grouped, cells.str.replace(".", "", regex=False)).str.replace(",", ".")
        grouped = cells.str.fullmatch(GROUPED % "," + r"(\.\d+)?")
        if grouped.any() and not (self.separator == "," or thousands.any() or sure.str.contains(r"\.").any()):
            line, cell = next(iter(cells[grouped].items()))
            raise self.error(line, f"the comma in {cell!r} may mark decimals or thousands; write it without one.")
        return cells.where(~grouped, cells.str.replace(",", ""))


def read_grids(path: str | Path) -> dict[str, Table]:
    """Every cell of a text table, or of each filled sheet of a workbook, less empty rows, columns and titles."""
    file = existing_file(path, MAX_TABLE_BYTES)
    if file.suffix.lower() in SPREADSHEETS:
        with parsing(file, "an Excel workbook"):
            check_unpacked_size(file, MAX_TABLE_BYTES)
            sheets, separator = pd.read_excel(file, None, header=None, dtype=str, na_filter=False), ""
    else:
        with parsing(file, "a text table"):
            cells, separator = _read_text(file)
            sheets = {file.stem: cells}
    grids = {name: Table(file, cells, separator) for name, raw in sheets.items() if (cells := _tidy(raw)).size}
    if not grids:
        raise PolicySearchError(f"{file} is empty; check that it is the right file.")
    return grids


def _tidy(cells: pd.DataFrame) -> pd.DataFrame:
    """The apostrophe that keeps a spreadsheet from running text as a formula is taken off."""
    cells = cells.fillna("").astype(str).set_axis(cells.index + 1)
    cells = cells.apply(lambda column: column.str.strip().str.replace(r"^'([=+\-@])", r"\1", regex=True))
    cells = cells[(cells != "").any(axis=1)]
    cells = cells if cells.empty else _without_notes(cells)
    return cells.loc[:, (cells != "").any()]


def read_table(path: str | Path, columns: Mapping[str, Sequence[str]]) -> Table:
    """A table under a header. `columns` gives the required ones, each with the names that it may go by."""
    return with_header(max(read_grids(path).values(), key=lambda grid: len(columns_in(grid, columns))), columns)


def columns_in(grid: Table, columns: Mapping[str, Sequence[str]]) -> set[str]:
    """Those of `columns` that the likeliest header has."""
    rows = grid.cells.head(TOP_ROWS).to_numpy().tolist()
    return max((set(find_columns(row, columns)) for row in rows), key=len)


def find_columns(header: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """The position in `header` of each of `columns` that it has, under the earliest of its names."""
    keys = [column_key(cell) for cell in header]
    found = {name: [column_key(a) for a in names if column_key(a) in keys] for name, names in columns.items()}
    return {name: keys.index(matches[0]) for name, matches in found.items() if matches}


def with_header(grid: Table, columns: Mapping[str, Sequence[str]]) -> Table:
    """The rows under the header, with the required `columns` under their own names."""
    rows = grid.cells.head(TOP_ROWS).to_numpy().tolist()
    at = max(range(len(rows)), key=lambda i: len(find_columns(rows[i], columns)))
    header, line = rows[at], grid.cells.index[at]
    found = find_columns(header, columns)
    if missing := [name for name in columns if name not in found]:
        raise grid.error(
            line, f"the header has no column {missing[0]!r}; name the columns {', '.join(map(repr, columns))}."
        )
    cells = grid.cells.iloc[at + 1 :]
    cells = cells[(cells != grid.cells.iloc[at]).any(axis=1)]  # a header repeated by joining files
    if cells.empty:
        raise grid.error(line, "there are no rows under the header; check that it is the right file.")
    if grid.separator == " " and header[-1] == "" and (cells.iloc[:, -1] != "").all():
        cells, header = cells.iloc[:, 1:], header[:-1]  # R's write.table gives row names no heading
    repeated = [key for key, count in Counter(map(column_key, header)).items() if key and count > 1]
    if repeated:
        raise grid.error(line, f"two columns are called {repeated[0]!r}; rename or delete one.")
    for name, position in find_columns(header, columns).items():
        header[position] = name
    unnamed = [i for i, name in enumerate(header) if not name]
    for i in unnamed[unnamed[:1] == [0] :]:  # only a first column, of row names, goes without a heading
        header[i] = f"column {i + 1}"
    return Table(grid.path, cells.set_axis(header, axis=1), grid.separator)


def _read_text(file: Path) -> tuple[pd.DataFrame, str]:
    text = UnicodeDammit(file.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise PolicySearchError(f"{file} is not a text table; save it as CSV in UTF-8, or as .xlsx.")
    stream = io.StringIO(text, newline=None)
    top = [line for _, line in zip(range(4 * TOP_ROWS), stream, strict=False) if line.strip()]
    separator, width = _find_separator(top)
    stream.seek(0)
    if not top:
        return pd.DataFrame(), separator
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
    return cells, separator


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


def _without_notes(cells: pd.DataFrame) -> pd.DataFrame:
    """Drop comment lines, and title rows: those at the top that fill one cell of a wider table."""
    filled = (cells != "").sum(axis=1).to_numpy()
    comment = cells.iloc[:, 0].str.match(r"#\s|#$|sep=").to_numpy() & (filled < np.median(filled))
    title = np.logical_and.accumulate((filled == 1) | comment) & (np.median(filled) > 1)
    return cells[~(comment | title)]
