"""A user's table: finding its header, accounting for its columns, and reading its cells as labels or numbers."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from policysearch.errors import PolicySearchError
from policysearch.formats import numbers
from policysearch.formats.account import Account, Meanings, possible_meaning
from policysearch.formats.labels import column_key, is_count
from policysearch.numerics.compute import Array

Columns = Mapping[str, Sequence[str]]  # each with the names that it may go by

BLANKS = ("", "na", "n/a", "nan", "null", "none", "-")
YES, NO = ("true", "t", "yes", "y"), ("false", "f", "no", "n")
TOP_ROWS = 50  # the header is looked for in these
UNCALCULATED = "#FORMULA?"  # stands for a formula whose value was never stored
FAILED = r"#(?:[A-ZÀ-Þ¡¿А-Я_/0]+[!?]|N/[ADB]|NV|##+)|Err:5\d\d"  # such as #DIV/0!, in any language


def is_blank(cell: str) -> bool:
    return cell.casefold() in BLANKS


@dataclass
class Table:
    """Cells as stripped text, indexed by their line in the file. A grid is a table whose columns are still numbered."""

    path: Path
    cells: pd.DataFrame
    separator: str  # empty for a file that stores numbers as numbers
    account: Account
    sheet: str | None = None
    places: Mapping[Any, int] = field(default_factory=dict)  # each heading's column in the file, from 0
    notes: tuple[str, ...] = ()  # the lines that were set aside
    proof: tuple[pd.Series, ...] = ()  # the columns of numbers, which show the decimal mark
    hints: tuple[pd.Series, ...] = ()  # columns that may hold labels, and so can only cast doubt on it

    @classmethod
    def of(cls, frame: pd.DataFrame, path: Path, account: Account) -> "Table":
        """The grid of a data frame that was stored in a binary file."""
        cells = frame.astype(object).where(frame.notna(), "NA").map(str)
        rows = [list(map(str, frame.columns)), *cells.to_numpy().tolist()]
        return cls(path, pd.DataFrame(rows, index=range(1, len(rows) + 1)), "", account)

    def error(self, line: object, message: str, column: object = None) -> PolicySearchError:
        from openpyxl.utils import get_column_letter

        place = f"line {line}"
        if self.sheet is not None:
            number = self.places.get(column, column)
            cell = f", cell {get_column_letter(int(number) + 1)}{line}" if isinstance(number, int | np.integer) else ""
            place = f"sheet {self.sheet!r}, {place}{cell}"
        return PolicySearchError(f"{self.path}, {place}: {message}")

    def rows(self, which: Any) -> "Table":
        return replace(self, cells=self.cells.loc[which])

    def without_lines(self, notes: Array) -> "Table":
        """Set these lines aside as notes."""
        texts = {line: " ".join(filter(None, row)) for line, *row in self.cells[notes].itertuples()}
        named = [f"line {line} ({text[:30] + '...' * (len(text) > 30)!r})" for line, text in texts.items()]
        return replace(self, cells=self.cells[~notes], notes=(*self.notes, *named)) if named else self

    def use(self, columns: Iterable[Any]) -> None:
        """Enter the table in the account, and refuse any cell of these columns that a spreadsheet failed to fill."""
        for note in self.notes:
            self.account.leave(self.path, note if self.sheet is None else f"sheet {self.sheet!r} {note}")
        for column in columns:
            cells = self.cells[column]
            cells = cells[cells.str.startswith(("#", "Err:"))]
            for line, cell in cells[cells.str.fullmatch(FAILED)].items():
                if cell == UNCALCULATED:
                    fault = "a formula has no stored value; open the workbook in a spreadsheet program, and save it."
                    raise self.error(line, fault, column)
                what = repr(column) if isinstance(column, str) else "a cell"
                raise self.error(line, f"{what} holds the spreadsheet error {cell}; mend its formula.", column)

    def reading(
        self,
        labels: Iterable[str] = (),
        numeric: Iterable[str] = (),
        either: Iterable[str] = (),
        meanings: Meanings | None = None,
    ) -> "Table":
        """The table of just these columns. Each other is named as unused, or refused if it has one of the `meanings`.

        Args:
            either: columns that are numbers if they look so, and otherwise categories.
        """
        labels, numeric, either = list(labels), list(numeric), list(either)
        used = [name for name in self.cells if name in (*labels, *numeric, *either)]
        unused = [name for name in self.cells if name not in used]
        table = self.without_lines((self.cells[used] == "").all(axis=1).to_numpy())
        table.use(used)
        for name in unused:
            table._leave(name, meanings or {})
        # Between commas, "0,1" is as likely a label as a number.
        sure, doubtful = (numeric, either) if self.separator == "," else (numeric + either, unused)
        return replace(
            table,
            cells=table.cells[used],
            notes=(),
            proof=(*self.proof, *(table.cells[name] for name in sure if name in used)),
            hints=(*self.hints, *(table.cells[name] for name in doubtful)),
        )

    def _leave(self, name: str, meanings: Meanings) -> None:
        cells = self.cells[name][self.cells[name] != ""].drop_duplicates()
        if cells.empty or (not name and is_count(cells.tolist(), "")):  # nothing, or row numbers
            return
        numeric = ~np.isnan(numbers.parse(cells))
        place = self.places[name]
        if name == f"column {place + 1}" and place - 1 in self.places.values() and numeric.any():
            raise self.error(
                cells.index[numeric.argmax()],
                f"{cells.iloc[numeric.argmax()]!r} is in a column with no heading; give it one, or if a number has "
                "been split at its comma, write that with a point.",
                name,
            )
        is_text = not (cells.str.match(r"\W*\d") | cells.str.casefold().isin(YES + NO)).any()
        if (meaning := possible_meaning(name, meanings)) and not is_text:
            raise self.account.refusal(self.path, "column", name, meaning)
        self.account.leave(self.path, f"column {name!r}" if name else "the row names")

    def labels(self, column: str) -> pd.Series:
        cells = self.cells[column]
        if (empty := cells == "").any():
            raise self.error(empty.idxmax(), f"{column!r} is empty; fill it in or delete the row.", column)
        return cells

    def flags(self, column: str) -> Array:
        """A column of true or false, in which an empty cell is false."""
        cells = self.cells[column].str.casefold()
        raised = cells.isin((*YES, "1", "1.0", "1,0"))
        if (other := ~raised & ~cells.isin((*NO, "0", "0.0", "0,0", ""))).any():
            line = other.idxmax()
            raise self.error(line, f"{column!r} is {self.cells[column][line]!r}; write true or false there.", column)
        return raised.to_numpy()

    def numbers(self, column: str, whole: bool = False) -> Array:
        """A column in which every cell must be a finite number. `whole` says that it counts things."""
        cells = self.cells[column]
        values = self.parse_numbers(cells, whole)
        if not (finite := np.isfinite(values)).all():
            line = cells.index[finite.argmin()]
            raise self.error(line, f"{column!r} is {cells[line]!r}; write a plain number there.", column)
        return values

    def parse_numbers(self, cells: pd.Series, whole: bool = False) -> Array:
        """The cells as numbers, NaN where they are not."""
        two_ways = cells[cells.str.fullmatch(numbers.TWO_WAYS)]
        return numbers.parse(cells, self._decimal_mark(cells, two_ways, whole) if len(two_ways) else ".")

    def _decimal_mark(self, cells: pd.Series, two_ways: pd.Series, whole: bool) -> str:
        """By the column's own numbers, or else by the other columns of numbers. Labels never count."""
        marks = numbers.decimal_marks(cells) or _marks_in(self.proof)
        has_comma = two_ways.str.contains(",", regex=False)
        if not marks:
            hinted = _marks_in(self.hints)
            if whole and hinted:
                marks = hinted
            elif "," not in hinted and (self.separator == "," or not has_comma.any()):
                marks = {"."}
        if marks == {","} and not self.separator and not has_comma.all():  # it may have been stored as a number
            marks = set()
        if len(marks) == 1:
            return marks.pop()
        at = int(has_comma.argmax())
        raise self.error(
            two_ways.index[at],
            f"the {'comma' if has_comma.any() else 'point'} in {two_ways.iloc[at]!r} may mark decimals or thousands; "
            "write it with no mark if it is a whole number, and otherwise with one more decimal.",
        )


def _marks_in(columns: Iterable[pd.Series]) -> set[str]:
    return set[str]().union(*map(numbers.decimal_marks, columns))


def columns_in(grid: Table, columns: Columns) -> set[str]:
    """Those of `columns` that the likeliest header has."""
    rows = grid.cells.head(TOP_ROWS).to_numpy().tolist()
    return max((set(find_columns(row, columns)) for row in rows), key=len)


def find_columns(header: Sequence[str], columns: Columns) -> dict[str, int]:
    """The position in `header` of each of `columns` that it has, under the earliest of its names."""
    keys = [column_key(cell) for cell in header]
    found = {name: [column_key(a) for a in names if column_key(a) in keys] for name, names in columns.items()}
    return {name: keys.index(matches[0]) for name, matches in found.items() if matches}


def with_header(grid: Table, required: Columns, optional: Columns | None = None) -> Table:
    """The rows under the header, with the `required` and `optional` columns under their own names."""
    rows = grid.cells.head(TOP_ROWS).to_numpy().tolist()
    at = max(range(len(rows)), key=lambda i: len(find_columns(rows[i], required)))
    header, line = rows[at], grid.cells.index[at]
    grid.rows([line]).use(grid.cells)
    grid = grid.without_lines(np.arange(len(grid.cells)) < at)
    cells = grid.cells[(grid.cells != grid.cells.iloc[0]).any(axis=1)]  # less the header, which joining files repeats
    if grid.separator == " " and header[-1] == "" and len(cells) and (cells.iloc[:, -1] != "").all():
        header = ["", *header[:-1]]  # R's write.table gives row names no heading
    headings = {}
    for place, name in zip(cells.columns, header, strict=True):
        name = name or ("" if place == cells.columns[0] else f"column {place + 1}")
        if grid.account.ignores(name):
            grid.account.leave(grid.path, f"column {name!r}")
        else:
            headings[place] = name
    header = list(headings.values())
    if missing := [name for name in required if name not in find_columns(header, required)]:
        raise grid.error(
            line, f"the header has no column {missing[0]!r}; name the columns {', '.join(map(repr, required))}."
        )
    if cells.empty:
        raise grid.error(line, "there are no rows under the header; check that it is the right file.")
    if repeated := [key for key, count in Counter(map(column_key, header)).items() if key and count > 1]:
        raise grid.error(line, f"two columns are called {repeated[0]!r}; rename or delete one.")
    for name, position in find_columns(header, {**required, **(optional or {})}).items():
        header[position] = name
    cells = cells[list(headings)].set_axis(header, axis=1)
    return replace(grid, cells=cells, places=dict(zip(header, headings, strict=True)))
