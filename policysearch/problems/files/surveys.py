"""A problem's states, from the rows of a user's table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError, check_count, suggest
from policysearch.core.problem import FiniteProblem, NoSuchStateError, Problem
from policysearch.core.spaces import SiteActions, as_labels
from policysearch.problems.files.rows import look_up
from policysearch.problems.files.tables import Table, columns_in, read_grids, with_header
from policysearch.problems.islands.model import IslandNetwork
from policysearch.problems.labels import column_key
from policysearch.problems.tamarisk.model import Tamarisk

MOST_SURVEYED = 1000
REACHES = {
    "reach": ("reach", "reach_name", "reach_id", "site", "name", "id"),
    "tamarisk": ("tamarisk", "tamarisks", "tamarisk_plants", "tamarisk_count", "invasive"),
    "native": ("native", "natives", "native_plants", "native_count"),
}
ISLANDS = {"island": ("island", "site", "name"), "infested": ("infested", "status")}
YES, NO = ("infested", "yes", "y", "true", "1"), ("clear", "no", "n", "false", "0")


def read_survey(problem: Problem, path: Path) -> tuple[Array, list[int]]:
    """The states in a table with a row per site, or a row per state; and the line of each."""
    grids, names = read_grids(path).values(), {v.name: [v.name] for v in problem.variables} | {"state": ["state"]}
    by_site = REACHES if isinstance(problem, Tamarisk) else ISLANDS if isinstance(problem, IslandNetwork) else {}
    grid = max(grids, key=lambda grid: len(columns_in(grid, names | by_site)))
    if (
        by_site
        and isinstance(problem.actions, SiteActions)
        and len(columns_in(grid, by_site)) >= len(columns_in(grid, names))
    ):
        table, values = (
            _in_site_order(with_header(grid, by_site), next(iter(by_site)), problem.actions.sites),
            np.zeros(len(problem.variables)),
        )
        known = (
            np.append(table.numbers("tamarisk"), table.numbers("native")) if by_site is REACHES else _infested(table)
        )
        values[: len(known)] = known
        try:
            return problem.states_from(values[:, None]), [1]
        except NoSuchStateError as error:
            raise PolicySearchError(f"{table.path}: {error}") from None
    table = with_header(grid, {name: names[name] for name in columns_in(grid, names)} or dict(list(names.items())[:-1]))
    check_count(f"The number of states in {table.path}", len(table.cells), 1, MOST_SURVEYED)
    return locate_states(problem, table), table.cells.index.tolist()


def _in_site_order(table: Table, column: str, sites: Sequence[str]) -> Table:
    """A built-in site, such as "reach 3", may go by its number."""
    names = table.labels(column)
    if all(site.startswith(f"{column} ") for site in sites):
        names = names.str.replace(r"^(\d+)$", rf"{column} \1", regex=True)
    places = pd.Series(look_up(table, names, sites, column)[0], names.index)
    if (again := places.duplicated()).any():
        raise table.error(again.idxmax(), f"{names[again.idxmax()]!r} is listed twice; give each {column} one row.")
    if len(places) < len(sites):
        absent = sites[np.setdiff1d(np.arange(len(sites)), places)[0]]
        raise PolicySearchError(f"{table.path} has no row for {absent!r}; give one for every {column}.")
    return Table(table.path, table.cells.loc[places.sort_values().index], table.separator)


def _infested(table: Table) -> Array:
    if len(table.cells.columns.map(column_key).intersection(["treatment", "stepsleft", "season"])):
        raise PolicySearchError(f"For running treatments or the season, give {table.path} a column per state variable.")
    return look_up(table, table.labels("infested"), (*YES, *NO), "status")[0] < len(YES)


def locate_states(problem: Problem, table: Table) -> Array:
    """From a column for each state variable, or else from a column `state` with the model's labels."""
    columns = {column_key(name): name for name in table.cells}
    missing = [variable.name for variable in problem.variables if column_key(variable.name) not in columns]
    if missing and "state" in columns and len(problem.variables) == 1 and not getattr(problem, "labels", None):
        columns[column_key(missing.pop())] = columns["state"]
    if missing and "state" in columns and isinstance(problem, FiniteProblem) and not problem.too_large():
        labels = problem.labels or as_labels(range(problem.pairs.n_states))
        return problem.list_states().take(look_up(table, table.labels(columns["state"]), labels, "state")[0], axis=-1)
    if missing:
        raise PolicySearchError(
            f"{table.path} has no column for the state variable {missing[0]!r}; add one, or rename another. "
            + suggest(missing[0], table.cells.columns).replace("Choose from", "It has")
        )
    values = np.empty((len(problem.variables), len(table.cells)))
    for row, variable in zip(values, problem.variables, strict=True):
        name, categories = columns[column_key(variable.name)], variable.categories
        row[:] = look_up(table, table.labels(name), categories, variable.name)[0] if categories else table.numbers(name)
    try:
        return problem.states_from(values)
    except NoSuchStateError as error:
        raise table.error(table.cells.index[error.episode], str(error)) from None
