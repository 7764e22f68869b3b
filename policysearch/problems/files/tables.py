"""The one reader of text tables and spreadsheets, as people really save them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError

MAX_TABLE_BYTES = 500 * 10**6
MAX_FILE_BYTES = 4 * 10**9
SPREADSHEETS = (".xlsx", ".xlsm")
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
TOP_ROWS = 50  # the header is looked for in these
GROUPED = r"[+-]?[1-9]\d{0,2}(?:%s\d{3})+"


def existing_file(path: str | Path, most_bytes: int = MAX_FILE_BYTES) -> Path:
    file = Path(str(path)).expanduser()
    if not file.is_file():
        raise PolicySearchError(f"There is no file {file}; check the path, which is taken from {Path.cwd()}.")
    if file.stat().st_size > most_bytes:
        raise PolicySearchError(
            f"{file} is over the limit of {most_bytes // 10**6:,} MB for its format; save a sparse or smaller model."
        )
    return file


@contextmanager
def parsing(path: Path, form: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into one clear error."""
    try:
        yield
    except PolicySearchError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise PolicySearchError(f"{path} cannot be read as {form} ({cause}); save it again.") from error


def match_key(label: str) -> str:
    """A label without the differences that people do not mean: case, spacing and accents' encoding."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def column_key(name: str) -> str:
    return re.sub(r"[\s_.\-:*]+", "", match_key(name))


def is_blank(cell: str) -> bool:
    return cell.casefold() in BLANKS


@dataclass
class Table:
    """Cells as stripped text, indexed by their line in the file."""

    path: Path
    cells: pd.DataFrame
    separator: str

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
        """The cells as numbers, NaN where they are not. Decimal commas and percentages are understood."""
        cells = cells.str.replace("\u2212", "-").str.replace("(?<=\\d)[ \u00a0\u202f'](?=\\d{3}|%)", "", regex=True)
        if cells.str.contains(",", regex=False).any():
            cells = self._without_commas(cells)
        percent = cells.str.endswith("%").to_numpy()
        cells = cells.str.removesuffix("%")
        numeric = cells.str.fullmatch(r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)")
        return cells.where(numeric, "nan").astype(float).to_numpy() / np.where(percent, 100, 1)

    def _without_commas(self, cells: pd.Series) -> pd.Series:
        """Read commas as decimal marks or as thousands, whichever the table's numbers show them to be."""
        everything = self.cells.stack()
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


def read_grid(path: str | Path) -> Table:
    """Every cell of a text table or a workbook's first filled sheet, less empty rows, columns and titles."""
    file = existing_file(path, MAX_TABLE_BYTES)
    if file.suffix.lower() in SPREADSHEETS:
        with parsing(file, "an Excel workbook"), pd.ExcelFile(file) as book:
            sheets = (pd.read_excel(book, name, header=None, dtype=str, na_filter=False) for name in book.sheet_names)
            cells, separator = next((sheet for sheet in sheets if sheet.size), pd.DataFrame()), ""
    else:
        with parsing(file, "a text table"):
            cells, separator = _read_text(file)
    cells.index += 1
    cells = cells.fillna("").astype(str).apply(lambda column: column.str.strip())
    cells = cells[(cells != "").any(axis=1)]
    if cells.empty:
        raise PolicySearchError(f"{file} is empty; check that it is the right file.")
    cells = _without_notes(cells)
    return Table(file, cells.loc[:, (cells != "").any()], separator)


def read_table(path: str | Path, columns: Mapping[str, Sequence[str]] | None = None) -> Table:
    """A table under a header. `columns` gives the required ones, each with the names that it may go by."""
    return with_header(read_grid(path), columns or {})


def find_columns(header: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """The position in `header` of each of `columns` that it has, under the earliest of its names."""
    keys = [column_key(cell) for cell in header]
    found = {name: [column_key(a) for a in names if column_key(a) in keys] for name, names in columns.items()}
    return {name: keys.index(matches[0]) for name, matches in found.items() if matches}


def with_header(grid: Table, columns: Mapping[str, Sequence[str]]) -> Table:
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
    for name, position in found.items():
        header[position] = name
    return Table(grid.path, cells.set_axis(header, axis=1), grid.separator)


def _read_text(file: Path) -> tuple[pd.DataFrame, str]:
    decoded = charset_normalizer.from_path(file, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None or "\0" in (text := str(decoded)):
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
