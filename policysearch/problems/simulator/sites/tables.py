"""The tables of a user's own network: one of sites with their attributes, and one of links."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from policysearch.core.network import Sites
from policysearch.core.text import counted
from policysearch.errors import PolicySearchError, suggest
from policysearch.formats.account import Account
from policysearch.formats.labels import column_key, match_key
from policysearch.formats.places import PlaceTable, find_places
from policysearch.formats.sources import read_grid
from policysearch.formats.tables import NO, YES, Columns, Table, with_header
from policysearch.numerics.compute import Array
from policysearch.problems.files.variables import as_numeric
from policysearch.problems.simulator.sites.names import Flags, guard_names

TableSetting: TypeAlias = str | Path | pd.DataFrame

MAX_SITES = 50_000
MAX_LINKS = 2_000_000
SITE = {"site": ("site", "site_name", "site_id", "name", "id")}
ENDS = {"from": ("from", "from_site", "site_from", "source"), "to": ("to", "to_site", "site_to", "target")}
WEIGHT = {"weight": ("weight", "weights")}
DIRECTION = {"which links run one way, while problem.directed holds for all": "directed direction oneway"}
STRENGTH = {"the links' weights, whose column is called weight": "strength probability prob chance rate connectivity w"}
TOTALS = ("total", "totals", "grandtotal", "sum")
COORDINATES = (("x", "y"), ("easting", "northing"), ("longitude", "latitude"), ("lon", "lat"), ("long", "lat"))


class TableSites(Sites):
    """Sites from the user's tables. A column is read when it is first asked for, which shows which ones the model uses.

    Attributes:
        asked: the attributes that have been read so far, by their headings.
    """

    def __init__(self, sites: TableSetting, links: TableSetting | None, directed: bool) -> None:
        self._account = Account()
        self._table = _read_table(sites, "sites", SITE, {}, self._account, MAX_SITES)
        self._headings = {column_key(heading): heading for heading in self._table.cells if heading}
        self._used = {"site"}
        self.asked: dict[str, Array] = {}
        _refuse_nameless(self._table)
        names = self.column("site")[0].names
        _refuse_totals(self._table, names)
        rows = np.empty((0, 3)) if links is None else _read_links(links, names, directed, self._account)
        super().__init__(names, rows, directed=directed, positions=self._read_positions(), headings=SITE["site"])
        self.link_count = len(rows)

    def heading(self, name: object) -> str | None:
        """The table's own spelling of a column's name, if it has that column."""
        return self._headings.get(column_key(str(name)))

    def column(self, name: object, setting: str = "The model") -> tuple[PlaceTable, str]:
        """A table that holds this column, and the column's heading in it. `setting` is what asks for it."""
        heading = self.heading(name)
        if heading is None:
            raise PolicySearchError(
                f"{setting} asks for the column {name!r}, which {self._table.path} does not have. "
                + suggest(str(name), self._headings.values())
            )
        self._used.add(heading)
        unaccounted = replace(self._table, account=Account())  # `notes` names what is unused, once that is known
        table = replace(unaccounted.reading(["site"], either=[heading]), account=self._account)
        return PlaceTable.named_by(table, "site"), heading

    def __getitem__(self, name: str) -> Array:
        """A column (sites, 1) of numbers, of true and false, or of text."""
        heading = name if name in self.asked else self.heading(name)
        if heading not in self.asked:
            table, heading = self.column(name)
            column = self._as_column(heading, _typed(table, heading))
            if column.dtype == bool:
                column = column.view(Flags)
            self.asked[heading] = guard_names(column, dict.fromkeys(table.cells[heading]), is_complete=False)
        return self.asked[heading]

    def notes(self) -> tuple[str, ...]:
        """How the tables were read, and what has not been asked for."""
        self._table.reading(self._used)
        return self._account.close()

    def definition(self) -> tuple[object, ...]:
        cells = self._table.cells
        columns = {heading: "\0".join(cells[heading]) for heading in cells}
        return columns, self.links.indptr.astype(int), self.links.indices.astype(int), self.links.data

    def _read_positions(self) -> Array | None:
        """From the first pair of `COORDINATES` that has a number for every site."""
        for pair in COORDINATES:
            if not all(map(self.heading, pair)):
                continue
            with suppress(PolicySearchError):  # the map can do without
                across, up = (table.numbers(heading) for table, heading in map(self.column, pair))
                shrinking = np.cos(np.radians(up.mean())) if pair[1].startswith("lat") else 1
                return np.column_stack([across * shrinking, up])
            self._used -= set(map(self.heading, pair))
        return None


def _read_table(
    setting: TableSetting, what: str, required: Columns, optional: Columns, account: Account, most_rows: int
) -> Table:
    if isinstance(setting, pd.DataFrame):
        frame = setting.reset_index() if setting.index.name else setting
        grid = Table.of(frame, Path(f"the table of {what}"), account)
    elif isinstance(setting, str | Path):
        grid = read_grid(setting, required, account)
    else:
        raise PolicySearchError(f"problem.{what} is {setting!r:.60}; give the path of a table, or a DataFrame.")
    table = with_header(grid, required, optional)
    if len(table.cells) > most_rows:
        raise PolicySearchError(
            f"{table.path} has {len(table.cells):,} {what}, and the limit is {most_rows:,}; use a coarser network."
        )
    return table


def _refuse_nameless(table: Table) -> None:
    """A row without a name may be a note, but not if it has several cells."""
    table.rows((table.cells != "").sum(axis=1) > 1).labels("site")


def _refuse_totals(table: Table, names: pd.Series) -> None:
    """A spreadsheet's last row would otherwise become a site that is worth as much as all the others."""
    totals = names[names.map(column_key).isin(TOTALS)]
    for line, name in totals.items():
        raise table.error(line, f"{name!r} looks like a sum and not a site; delete the row, or rename the site.")


def _typed(table: PlaceTable, heading: str) -> Array:
    cells = table.labels(heading)
    if heading == "site":
        return cells.to_numpy(str)
    if cells.str.casefold().isin(YES + NO).all() and cells.str.len().max() > 1:  # a lone N or T may be a code
        return table.flags(heading)
    values = as_numeric(table, cells, heading)
    if values is None:
        _refuse_two_spellings(table, cells.drop_duplicates(), heading)
        return cells.to_numpy(str)
    is_whole = (values == np.round(values)).all() and np.abs(values).max() < 2**31
    return values.astype(np.int64) if is_whole else values


def _refuse_two_spellings(table: PlaceTable, names: pd.Series, heading: str) -> None:
    keys = names.map(match_key)
    for line, key in keys[keys.duplicated()].items():
        first = names[keys == key].iloc[0]
        raise table.error(line, f"{heading!r} is {names[line]!r}, and elsewhere {first!r}; spell them alike.", heading)


def _read_links(setting: TableSetting, names: pd.Series, directed: bool, account: Account) -> Array:
    """A row (from, to, weight) for each link, with the sites by their positions."""
    table = _read_table(setting, "links", ENDS, WEIGHT, account, MAX_LINKS)
    weighted = "weight" in table.cells
    table = table.reading(ENDS, WEIGHT, meanings=DIRECTION if weighted else DIRECTION | STRENGTH)
    source, target = (_find_sites(table, end, names) for end in ENDS)
    weight = table.numbers("weight") if weighted else np.ones(len(source))
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    links = pd.DataFrame({"from": source, "to": target, "weight": weight}, table.cells.index)

    distinct = links.drop_duplicates()
    conflicting = distinct.duplicated(["from", "to"])
    if conflicting.any():
        line = conflicting.idxmax()
        one, other = table.cells.loc[line, list(ENDS)]
        remedy = (
            "give it one row" if directed else "give it one row, or if the two ways differ set problem.directed=true"
        )
        raise table.error(line, f"the link from {one!r} to {other!r} has another weight in an earlier row; {remedy}.")
    if len(distinct) < len(links):
        account.notes.append(f"{counted(len(links) - len(distinct), 'link')} listed again and counted once")
    return distinct.to_numpy(float)


def _find_sites(table: Table, column: str, names: pd.Series) -> Array:
    cells = table.labels(column)
    positions = find_places(cells, names)
    if (positions < 0).any():
        line, name = cells.index[positions.argmin()], cells.iloc[positions.argmin()]
        advice = suggest(name, names.head(1000), 8)
        raise table.error(line, f"{name!r} is not in the table of sites; add it there, or correct it. {advice}", column)
    return positions
