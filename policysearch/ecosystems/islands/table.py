"""The islands: four of the Torres Strait, or the user's own table."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from policysearch.errors import PolicySearchError
from policysearch.formats.account import Account
from policysearch.formats.labels import match_key
from policysearch.formats.sources import read_grid
from policysearch.formats.tables import Table, find_columns, is_blank, with_header
from policysearch.numerics.compute import Array

MAX_ISLANDS = 300
STAYS = ("stay_none_wet", "stay_none_dry", "stay_light", "stay_strong")
COLUMNS = {  # the headings that each column may have
    "island": ("island", "site", "name", "island_name", "site_name"),
    "population": ("population", "human_population", "people"),
    **{name: (name, name.replace("stay", "q")) for name in STAYS},
}
KILOMETRES = {"km": 1.0, "m": 1e-3}  # in each unit
MEANINGS = {  # what an unused column seems to hold, if its heading has one of these words
    "a constant that differs between islands, while the model has one for all": "cost costs price budget steps "
    "duration contact transmission stay discount horizon"
}


class IslandTable(NamedTuple):
    """What is known of each island. Arrays are (islands,) unless noted, and distances are in km."""

    names: tuple[str, ...]
    population: Array
    to_mainland: Array
    to_source: Array  # Papua New Guinea, where the mosquito is at home
    stay: Array  # (`STAYS`, islands): the chance that an infested island stays so
    between: Array  # (islands, islands)
    notes: tuple[str, ...] = ()  # how their table was read

    def first(self, count: int) -> "IslandTable":
        """The table of the first so many islands."""
        return IslandTable(
            names=self.names[:count],
            population=self.population[:count],
            to_mainland=self.to_mainland[:count],
            to_source=self.to_source[:count],
            stay=self.stay[:, :count],
            between=self.between[:count, :count],
            notes=self.notes,
        )


def torres_strait() -> IslandTable:
    """From the data of Péron et al. (2017), QUT and CSIRO."""
    between = np.zeros((4, 4))
    between[np.tril_indices(4, -1)] = 2.142, 43.492, 45.089, 34.747, 34.496, 2.365
    stay = [
        (0.988540, 0.977604, 0.977604, 0.988540),
        (0.963760, 0.949356, 0.949356, 0.963760),
        (0.887795, 0.885106, 0.885106, 0.963856),
        (0.826635, 0.830433, 0.830433, 0.926573),
    ]
    return IslandTable(
        names=("Thursday", "Horn", "Mulgrave", "Banks"),
        population=np.array([2548.0, 586, 818, 439]),
        to_mainland=np.array([26.656, 16.110, 65.610, 52.509]),
        to_source=np.array([144.016, 142.071, 92.790, 94.426]),
        stay=np.array(stay),
        between=between + between.T,
    )


def read_sites(path: str | Path) -> IslandTable:
    """The user's table: a row for each island, with `COLUMNS` and distances to the mainland, PNG and each island."""
    account = Account()
    table = with_header(read_grid(path, COLUMNS, account), COLUMNS)
    names = table.cells["island"][table.cells["island"] != ""]
    if len(names) > MAX_ISLANDS:
        raise PolicySearchError(f"{table.path} has {len(names):,} islands, and the limit is {MAX_ISLANDS}; group some.")
    repeated = names.map(match_key).duplicated()
    if repeated.any():
        row = repeated.idxmax()
        raise table.error(row, f"{names[row]!r} is listed twice; give each island one row.")

    distance_columns = [_distance_column(table, place)[0] for place in ("mainland", "png", *names)]
    table = table.reading(["island"], ["population", *STAYS, *distance_columns], meanings=MEANINGS)
    names = table.labels("island")
    between = _distances_between(table, names)
    return IslandTable(
        names=tuple(names),
        population=_numbers_up_to(table, "population", np.inf),
        to_mainland=_distances(table, "mainland"),
        to_source=_distances(table, "png"),
        stay=np.array([_numbers_up_to(table, column, 1) for column in STAYS]),
        between=between,
        notes=account.close(),
    )


def _distances_between(table: Table, names: pd.Series) -> Array:
    """(islands, islands). A distance may be given in one direction, or in both if they agree to 2 %."""
    between = np.array([_distances(table, name, allow_blanks=True) for name in names])
    np.fill_diagonal(between, 0)
    between = np.where(np.isnan(between), between.T, between)
    wrong = ~np.isclose(between, between.T, rtol=0.02)
    if wrong.any():
        one, other = np.argwhere(wrong)[0]
        raise table.error(
            names.index[one],
            f"the distance between {names.iloc[one]!r} and {names.iloc[other]!r} is missing, or differs in the two "
            "rows; give it once, or twice alike.",
        )
    return between


def _distance_column(table: Table, place: str) -> tuple[str, str]:
    """The heading of the column of distances to a place, and the unit that it names."""
    header = list(table.cells)
    headings: dict[str, list[str]] = {unit: [] for unit in KILOMETRES}
    for unit in KILOMETRES:
        for word in ("dist", "distance"):
            headings[unit] += [f"{word} {unit} {place}", f"{word} {place} {unit}"]
    found = find_columns(header, headings)
    if len(found) != 1:
        raise PolicySearchError(
            f"{table.path} needs one column of distances to {place}; call it dist_km_{place}, or dist_m_{place} if "
            "they are in metres."
        )
    ((unit, position),) = found.items()
    return header[position], unit


def _distances(table: Table, place: str, allow_blanks: bool = False) -> Array:
    """From each island to a place, in km. A blank that is allowed becomes NaN."""
    column, unit = _distance_column(table, place)
    cells = table.cells[column]
    to_read = np.ones(len(cells), bool)
    if allow_blanks:
        to_read = ~cells.map(is_blank).to_numpy(bool)
    distances = np.full(len(cells), np.nan)
    distances[to_read] = _numbers_up_to(table.rows(to_read), column, np.inf)
    return distances * KILOMETRES[unit]


def _numbers_up_to(table: Table, column: str, most: float) -> Array:
    """A column's numbers, which must be from 0 to `most`."""
    values = table.numbers(column)
    wrong = (values < 0) | (values > most)
    if wrong.any():
        first = wrong.argmax()
        allowed = "a probability from 0 to 1" if most == 1 else "a number of at least 0"
        raise table.error(table.cells.index[first], f"{column!r} is {values[first]:g}; give {allowed}.")
    return values
