"""A user's table: finding its header, accounting for its columns, and reading its cells as labels or numbers.

A reader takes these steps:

    grid = read_grid(path, columns, account)     # from formats.sources; the columns are still numbered
    table = with_header(grid, columns)           # the rows under the header, with named columns
    table = table.reading(["site"], ["area"])    # only these; the others are named as unused, or refused
    sites = table.labels("site")
    areas = table.numbers("area")
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from policysearch.errors import PolicySearchError
from policysearch.formats import numbers
from policysearch.formats.account import Account, Meaning, Meanings, possible_meaning
from policysearch.formats.labels import column_key, is_count
from policysearch.numerics.compute import Array

Columns = Mapping[str, Sequence[str]]  # each column, with the headings that it may go by

BLANKS = ("", "na", "n/a", "nan", "null", "none", "-")
YES = ("true", "t", "yes", "y")
NO = ("false", "f", "no", "n")
TOP_ROWS = 50  # the header is looked for in these
UNCALCULATED = "#FORMULA?"  # stands for a formula whose value was never stored
FAILED = r"#(?:[A-ZÀ-Þ¡¿А-Я_/0]+[!?]|N/[ADB]|NV|##+)|Err:5\d\d"  # such as #DIV/0!, in any language


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or says that it is, as NA does."""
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
    number_columns: tuple[pd.Series, ...] = ()  # these can prove which the decimal mark is
    doubtful_columns: tuple[pd.Series, ...] = ()  # these may hold labels, and so can only cast doubt on the mark
    factors: tuple[str, ...] = ()  # the columns that a binary file stores as categories, so that they hold labels

    @classmethod
    def of(cls, frame: pd.DataFrame, path: Path, account: Account) -> "Table":
        """The grid of a data frame that was stored in a binary file."""
        cells = frame.astype(object).where(frame.notna(), "NA").map(str)
        rows = [list(map(str, frame.columns)), *cells.to_numpy().tolist()]
        grid = pd.DataFrame(rows, index=range(1, len(rows) + 1))
        factors = tuple(map(str, frame.select_dtypes("category")))
        return cls(path, grid, separator="", account=account, factors=factors)

    def error(self, line: object, message: str, column: object = None) -> PolicySearchError:
        """The error to raise for a fault on this line. In a workbook it also names the cell, if `column` is given."""
        from openpyxl.utils import get_column_letter

        place = f"line {line}"
        if self.sheet is not None:
            place = f"sheet {self.sheet!r}, {place}"
            number = self.places.get(column, column)
            if isinstance(number, int | np.integer):
                place += f", cell {get_column_letter(int(number) + 1)}{line}"
        return PolicySearchError(f"{self.path}, {place}: {message}")

    def rows(self, which: Any) -> "Table":
        """The table of just these rows, given as a mask or as line numbers."""
        return replace(self, cells=self.cells.loc[which])

    def without_lines(self, notes: Array) -> "Table":
        """The table less the rows in the mask `notes`, which `use` later names as unused."""
        descriptions = {}
        for line, *row in self.cells[notes].itertuples():
            text = " ".join(cell for cell in row if cell)
            if len(text) > 30:
                text = text[:30] + "..."
            descriptions[line] = f"line {line} ({text!r})"
        if not descriptions:
            return self
        return replace(self, cells=self.cells[~notes], notes=(*self.notes, *descriptions.values()))

    def use(self, columns: Iterable[Any]) -> None:
        """Name the lines set aside as unused, and refuse any cell of `columns` that a spreadsheet failed to fill."""
        for note in self.notes:
            self.account.leave(self.path, note if self.sheet is None else f"sheet {self.sheet!r} {note}")
        for column in columns:
            cells = self.cells[column]
            suspects = cells[cells.str.startswith(("#", "Err:"))]  # quicker than the full pattern
            for line, cell in suspects[suspects.str.fullmatch(FAILED)].items():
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
            labels: columns of names.
            numeric: columns of numbers.
            either: columns that are numbers if they look so, and otherwise categories.
            meanings: what another column could hold that would change the answer, each with the words in a heading
                that suggest it, such as {"a cost": "cost price"}. A key that is a `Meaning` can bring a remedy.
        """
        numeric = list(numeric)
        either = list(either)
        wanted = {*labels, *numeric, *either}
        used = [name for name in self.cells if name in wanted]
        unused = [name for name in self.cells if name not in wanted]
        is_empty = (self.cells[used] == "").all(axis=1).to_numpy()
        table = self.without_lines(is_empty)
        table.use(used)
        for name in unused:
            table._leave_column(name, meanings or {})

        if self.separator == ",":  # between commas, "0,1" is as likely a label as a number
            sure = numeric
            doubtful = either
        else:
            sure = numeric + either
            doubtful = unused
        number_columns = [table.cells[name] for name in sure if name in used]
        doubtful_columns = [table.cells[name] for name in doubtful]
        return replace(
            table,
            cells=table.cells[used],
            notes=(),
            number_columns=(*self.number_columns, *number_columns),
            doubtful_columns=(*self.doubtful_columns, *doubtful_columns),
        )

    def _leave_column(self, name: str, meanings: Mapping[Any, str]) -> None:
        """Name a column as unused, or refuse it if it could change the answer."""
        cells = self.cells[name][self.cells[name] != ""].drop_duplicates()
        if cells.empty or (not name and is_count(cells.tolist(), prefix="")):  # nothing, or row numbers
            return
        self._refuse_split_numbers(name, cells)
        has_values = (cells.str.match(r"\W*\d") | cells.str.casefold().isin(YES + NO)).any()
        meaning: Meaning | str | None = possible_meaning(name, meanings)
        if meaning and has_values:
            raise self.account.refusal(self.path, "column", name, meaning)
        self.account.leave(self.path, f"column {name!r}" if name else "the row names")

    def _refuse_split_numbers(self, name: str, cells: pd.Series) -> None:
        """A number with no heading, just right of another column, may be the 5 of a 0,5 that was cut in two."""
        place = self.places[name]
        if name != _stand_in_heading(place) or place - 1 not in self.places.values():
            return
        is_number = ~np.isnan(numbers.parse(cells))
        if is_number.any():
            first = is_number.argmax()
            raise self.error(
                cells.index[first],
                f"{cells.iloc[first]!r} is in a column with no heading; give it one, or if a number has "
                "been split at its comma, write that with a point.",
                name,
            )

    def labels(self, column: str) -> pd.Series:
        """A column of text, in which no cell may be empty."""
        cells = self.cells[column]
        is_empty = cells == ""
        if is_empty.any():
            raise self.error(is_empty.idxmax(), f"{column!r} is empty; fill it in or delete the row.", column)
        return cells

    def flags(self, column: str) -> Array:
        """A column of true or false, in which an empty cell is false."""
        cells = self.cells[column].str.casefold()
        is_true = cells.isin((*YES, "1", "1.0", "1,0"))
        is_false = cells.isin((*NO, "0", "0.0", "0,0", ""))
        is_neither = ~is_true & ~is_false
        if is_neither.any():
            line = is_neither.idxmax()
            raise self.error(line, f"{column!r} is {self.cells[column][line]!r}; write true or false there.", column)
        return is_true.to_numpy()

    def numbers(self, column: str, whole: bool = False) -> Array:
        """A column in which every cell must be a finite number. `whole` says that it counts things."""
        cells = self.cells[column]
        values = self.parse_numbers(cells, whole)
        is_finite = np.isfinite(values)
        if not is_finite.all():
            line = cells.index[is_finite.argmin()]
            raise self.error(line, f"{column!r} is {cells[line]!r}; write a plain number there.", column)
        return values

    def parse_numbers(self, cells: pd.Series, whole: bool = False) -> Array:
        """The cells as floats, with NaN where they are not numbers. The table decides how to read 1.500 or 1,500."""
        ambiguous = cells[cells.str.fullmatch(numbers.TWO_WAYS)]
        mark = self._decimal_mark(cells, ambiguous, whole) if len(ambiguous) else "."
        return numbers.parse(cells, mark)

    def _decimal_mark(self, cells: pd.Series, ambiguous: pd.Series, whole: bool) -> str:
        """The decimal mark of the `ambiguous` cells, which are refused if the table does not settle it.

        The column's own numbers decide, or else the other columns of numbers. Labels never count.
        """
        marks = numbers.decimal_marks(cells) or _marks_in(self.number_columns)
        has_comma = ambiguous.str.contains(",", regex=False)
        if not marks:
            hinted = _marks_in(self.doubtful_columns)
            if whole and hinted:
                marks = hinted
            elif "," not in hinted and (self.separator == "," or not has_comma.any()):
                marks = {"."}
        if marks == {","} and not self.separator and not has_comma.all():  # it may have been stored as a number
            marks = set()
        if len(marks) == 1:
            return marks.pop()
        first = int(has_comma.argmax())
        mark_name = "comma" if has_comma.any() else "point"
        raise self.error(
            ambiguous.index[first],
            f"the {mark_name} in {ambiguous.iloc[first]!r} may mark decimals or thousands; "
            "write it with no mark if it is a whole number, and otherwise with one more decimal.",
        )


def _marks_in(columns: Iterable[pd.Series]) -> set[str]:
    marks = set()
    for column in columns:
        marks |= numbers.decimal_marks(column)
    return marks


def columns_in(grid: Table, columns: Columns) -> set[str]:
    """Those of `columns` that the likeliest header has."""
    rows = grid.cells.head(TOP_ROWS).to_numpy().tolist()
    return max((set(find_columns(row, columns)) for row in rows), key=len)


def find_columns(header: Sequence[str], columns: Columns) -> dict[str, int]:
    """The position in `header` of each of `columns` that it has, under the earliest of its headings.

    >>> find_columns(["Site", "Next State"], {"to": ["to", "next_state"], "reward": ["reward"]})
    {'to': 1}
    """
    keys = [column_key(cell) for cell in header]
    positions = {}
    for name, aliases in columns.items():
        for alias in map(column_key, aliases):
            if alias in keys:
                positions[name] = keys.index(alias)
                break
    return positions


def with_header(grid: Table, required: Columns, optional: Columns | None = None) -> Table:
    """The rows under the header, with the `required` and `optional` columns under their own names.

    The header is the first row with the most required columns. Other columns keep the user's headings.
    """
    top_rows = grid.cells.head(TOP_ROWS).to_numpy().tolist()
    header_row = max(range(len(top_rows)), key=lambda i: len(find_columns(top_rows[i], required)))
    line = grid.cells.index[header_row]
    grid.rows([line]).use(grid.cells)
    grid = grid.without_lines(np.arange(len(grid.cells)) < header_row)
    differs_from_header = (grid.cells != grid.cells.iloc[0]).any(axis=1)  # joining files repeats the header
    body = grid.cells[differs_from_header]

    headings = _headings(grid, top_rows[header_row], body)
    header = list(headings.values())
    _check_header(grid, line, header, body, required)
    for name, position in find_columns(header, {**required, **(optional or {})}).items():
        header[position] = name
    cells = body[list(headings)].set_axis(header, axis=1)
    return replace(grid, cells=cells, places=dict(zip(header, headings, strict=True)))


def _stand_in_heading(place: int) -> str:
    return f"column {place + 1}"


def _headings(grid: Table, header: list[str], body: pd.DataFrame) -> dict[int, str]:
    """The heading of each column that is not ignored, by its place. Only the first column's may stay empty."""
    if grid.separator == " " and header[-1] == "" and len(body) and (body.iloc[:, -1] != "").all():
        header = ["", *header[:-1]]  # R's write.table gives row names no heading
    headings = {}
    for place, name in zip(body.columns, header, strict=True):
        if not name and place != body.columns[0]:
            name = _stand_in_heading(place)
        if grid.account.ignores(name):
            grid.account.leave(grid.path, f"column {name!r}")
        else:
            headings[place] = name
    return headings


def _check_header(grid: Table, line: int, header: list[str], body: pd.DataFrame, required: Columns) -> None:
    found = find_columns(header, required)
    for name in required:
        if name not in found:
            listed = ", ".join(map(repr, required))
            raise grid.error(line, f"the header has no column {name!r}; name the columns {listed}.")
    if body.empty:
        raise grid.error(line, "there are no rows under the header; check that it is the right file.")
    for key, count in Counter(map(column_key, header)).items():
        if key and count > 1:
            raise grid.error(line, f"two columns are called {key!r}; rename or delete one.")
