"""The islands: four of the Torres Strait, or the user's own table."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from policysearch.errors import PolicySearchError
from policysearch.formats.account import Account
from policysearch.formats.labels import match_key
from policysearch.formats.sources import read_grid
from policysearch.formats.tables import Table, find_columns, is_blank, with_header
from policysearch.numerics.compute import Array

MAX_ISLANDS = 300
STAYS = ("stay_none_wet", "stay_none_dry", "stay_light", "stay_strong")
COLUMNS = {
    "island": ("island", "site", "name", "island_name", "site_name"),
    "population": ("population", "human_population", "people"),
} | {name: (name, name.replace("stay", "q")) for name in STAYS}
KILOMETRES = {"km": 1.0, "m": 1e-3}
MEANINGS = {
    "a constant that differs between islands, while the model has one for all": "cost costs price budget steps "
    "duration contact transmission stay discount horizon"
}


class IslandTable(NamedTuple):
    """Distances are in km."""

    names: tuple[str, ...]
    population: Array
    to_mainland: Array
    to_source: Array  # Papua New Guinea, where the mosquito is at home
    stay: Array  # (`STAYS`, islands): the chance that an infested island stays so
    between: Array  # (islands, islands)
    notes: tuple[str, ...] = ()  # how their table was read

    def first(self, count: int) -> "IslandTable":
        columns = self.population[:count], self.to_mainland[:count], self.to_source[:count]
        return IslandTable(self.names[:count], *columns, self.stay[:, :count], self.between[:count, :count], self.notes)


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
    account = Account()
    table = with_header(read_grid(path, COLUMNS, account), COLUMNS)
    names = table.cells["island"][table.cells["island"] != ""]
    if len(names) > MAX_ISLANDS:
        raise PolicySearchError(f"{table.path} has {len(names):,} islands, and the limit is {MAX_ISLANDS}; group some.")
    if (again := names.map(match_key).duplicated()).any():
        raise table.error(again.idxmax(), f"{names[again.idxmax()]!r} is listed twice; give each island one row.")
    distances = [_distance_column(table, place)[0] for place in ("mainland", "png", *names)]
    table = table.reading(["island"], ["population", *STAYS, *distances], meanings=MEANINGS)
    names = table.labels("island")
    between = np.array([_distances(table, name, blanks=True) for name in names])
    np.fill_diagonal(between, 0)
    between = np.where(np.isnan(between), between.T, between)  # half of the matrix will do
    if (wrong := ~np.isclose(between, between.T, 0.02)).any():
        one, other = np.argwhere(wrong)[0]
        raise table.error(
            names.index[one],
            f"the distance between {names.iloc[one]!r} and {names.iloc[other]!r} is missing, or differs in the two "
            "rows; give it once, or twice alike.",
        )
    return IslandTable(
        tuple(names),
        _within(table, "population", np.inf),
        _distances(table, "mainland"),
        _distances(table, "png"),
        np.array([_within(table, column, 1) for column in STAYS]),
        between,
        account.close(),
    )


def _distance_column(table: Table, place: str) -> tuple[str, str]:
    """Its heading, and the unit that this gives before or after the place."""
    header = list(table.cells)
    names = {
        u: [f"{d} {x}" for d in ("dist", "distance") for x in (f"{u} {place}", f"{place} {u}")] for u in KILOMETRES
    }
    found = find_columns(header, names)
    if len(found) != 1:
        raise PolicySearchError(
            f"{table.path} needs one column of distances to {place}; call it dist_km_{place}, or dist_m_{place} if "
            "they are in metres."
        )
    ((unit, position),) = found.items()
    return header[position], unit


def _distances(table: Table, place: str, blanks: bool = False) -> Array:
    column, unit = _distance_column(table, place)
    given = ~table.cells[column].map(is_blank).to_numpy(bool) | (not blanks)
    distances = np.full(len(given), np.nan)
    distances[given] = _within(table.rows(given), column, np.inf)
    return distances * KILOMETRES[unit]


def _within(table: Table, column: str, most: float) -> Array:
    values = table.numbers(column)
    if (wrong := (values < 0) | (values > most)).any():
        allowed = "a probability from 0 to 1" if most == 1 else "a number of at least 0"
        raise table.error(
            table.cells.index[wrong.argmax()], f"{column!r} is {values[wrong.argmax()]:g}; give {allowed}."
        )
    return values
