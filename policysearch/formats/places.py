"""Tables with a row for each place, such as a site or a reach, and finding places by the names that users write."""

from dataclasses import dataclass, field, fields

import pandas as pd

from policysearch.errors import PolicySearchError
from policysearch.formats.labels import match_key
from policysearch.formats.tables import Table
from policysearch.numerics.compute import Array

GROUPED = r"[1-9]\d{0,2}(?:[,. ]\d{3}){2,}"  # a long id, as a spreadsheet may format it
WHOLE_AS_FLOAT = r"^(-?\d+)[.,]0+$"  # pandas and R write 17 as 17.0 in a column that has an empty cell


@dataclass
class PlaceTable(Table):
    """A table whose errors name the place as well as the line."""

    names: pd.Series = field(default_factory=pd.Series)  # of all places, by line
    noun: str = "site"

    @classmethod
    def named_by(cls, table: Table, column: str) -> "PlaceTable":
        """With the places' names in this column, where each must stand once."""
        names = table.labels(column)
        repeated = names.map(match_key).duplicated()
        if repeated.any():
            line = repeated.idxmax()
            raise table.error(line, f"{column} {names[line]!r} is listed twice; give each {column} one row.")
        return cls(**vars(table), names=names, noun=column)

    def unnamed(self) -> Table:
        """As a plain table, for errors about the names themselves."""
        return Table(**{part.name: getattr(self, part.name) for part in fields(Table)})

    def error(self, line: object, message: str, column: object = None) -> PolicySearchError:
        return super().error(line, f"for the {self.noun} {self.names[line]!r}, {message}", column)


def find_places(cells: pd.Series, names: pd.Series) -> Array:
    """Each cell's position among the names, or -1. Failing an exact match, case and a number's form do not count.

    >>> find_places(pd.Series(["north ", "17.0", "1,200,300", "east"]), pd.Series(["17", "North", "1200300"]))
    array([ 1,  0,  2, -1])
    """
    positions = pd.Index(names).get_indexer(cells)
    missing = positions < 0
    if missing.any():
        by_key = {key: position for position, key in enumerate(_loose_keys(names))}
        positions[missing] = [by_key.get(key, -1) for key in _loose_keys(cells[missing])]
    return positions


def _loose_keys(cells: pd.Series) -> pd.Series:
    keys = cells.map(match_key)
    keys = keys.mask(keys.str.fullmatch(GROUPED), keys.str.replace(r"\D", "", regex=True))
    return keys.str.replace(WHOLE_AS_FLOAT, r"\1", regex=True)
