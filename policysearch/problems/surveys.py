"""A problem's states, from the rows of a user's table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from policysearch.core.problem import FiniteProblem, NoSuchStateError, Problem
from policysearch.core.spaces import SiteActions, as_labels
from policysearch.ecosystems.islands.model import IslandNetwork
from policysearch.ecosystems.tamarisk.model import Tamarisk
from policysearch.errors import PolicySearchError, check_count, suggest
from policysearch.formats.account import Account
from policysearch.formats.labels import column_key
from policysearch.formats.sources import read_grid
from policysearch.formats.tables import Table, columns_in, with_header
from policysearch.numerics.compute import Array
from policysearch.problems.files.rows import look_up
from policysearch.problems.tabular.end_state import EPISODE

MOST_SURVEYED = 1000
REACHES = {
    "reach": ("reach", "reach_name", "reach_id", "site", "name", "id"),
    "tamarisk": ("tamarisk", "tamarisks", "tamarisk_plants", "tamarisk_count", "invasive"),
    "native": ("native", "natives", "native_plants", "native_count"),
}
ISLANDS = {"island": ("island", "site", "name"), "infested": ("infested", "status")}
YES, NO = ("infested", "yes", "y", "true", "1"), ("clear", "no", "n", "false", "0")


def read_survey(problem: Problem, path: Path, account: Account) -> tuple[Array, list[int]]:
    """The states in a table with a row per site, or a row per state; and the line of each."""
    names = {v.name: [v.name] for v in problem.variables} | {"state": ["state"]}
    by_site = REACHES if isinstance(problem, Tamarisk) else ISLANDS if isinstance(problem, IslandNetwork) else {}
    grid = read_grid(path, names | by_site, account)
    if (
        by_site
        and isinstance(problem.actions, SiteActions)
        and len(columns_in(grid, by_site)) >= len(columns_in(grid, names))
    ):
        site, *counts = by_site
        table = with_header(grid, by_site)
        if by_site is REACHES:
            table = table.reading([site], counts)
        else:
            _refuse_island_details(table)
            table = table.reading([site, *counts])
        table, values = _in_site_order(table, site, problem.actions.sites), np.zeros(len(problem.variables))
        if by_site is REACHES:
            known = np.concatenate([table.numbers(count, whole=True) for count in counts])
        else:
            known = look_up(table, table.labels("infested"), (*YES, *NO), "status")[0] < len(YES)
        values[: len(known)] = known
        try:
            return problem.states_from(values[:, None]), [1]
        except NoSuchStateError as error:
            raise PolicySearchError(f"{table.path}: {error}") from None
    table = with_header(grid, {name: names[name] for name in columns_in(grid, names)} or dict(list(names.items())[:-1]))
    check_count(f"The number of states in {table.path}", len(table.cells), 1, MOST_SURVEYED)
    states, lines = locate_states(problem, table)
    return states, lines.tolist()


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
    return table.rows(places.sort_values().index)


def _refuse_island_details(table: Table) -> None:
    if len(table.cells.columns.map(column_key).intersection(["treatment", "stepsleft", "season"])):
        raise PolicySearchError(f"For running treatments or the season, give {table.path} a column per state variable.")


def locate_states(problem: Problem, table: Table) -> tuple[Array, pd.Index]:
    """From a column for each state variable, or else from a column `state` with the model's labels; and their lines."""
    columns = {column_key(name): name for name in table.cells}
    variables = [v for v in problem.variables if v != EPISODE or v.name in columns]  # by default it is running
    missing = [variable.name for variable in variables if column_key(variable.name) not in columns]
    if missing and "state" in columns and len(variables) == 1 and not getattr(problem, "labels", None):
        columns[column_key(missing.pop())] = columns["state"]
    if missing and "state" in columns and isinstance(problem, FiniteProblem) and not problem.too_large():
        labels = problem.labels or as_labels(range(problem.pairs.n_states))
        cells = table.reading([columns["state"]]).labels(columns["state"])
        return problem.list_states().take(look_up(table, cells, labels, "state")[0], axis=-1), cells.index
    if missing:
        raise PolicySearchError(
            f"{table.path} has no column for the state variable {missing[0]!r}; add one, or rename another. "
            + suggest(missing[0], table.cells.columns).replace("Choose from", "It has")
        )
    headings = {variable: columns[column_key(variable.name)] for variable in variables}
    table = table.reading(
        labels=[name for variable, name in headings.items() if variable.categories],
        numeric=[name for variable, name in headings.items() if not variable.categories],
    )
    values = np.zeros((len(problem.variables), len(table.cells)))
    for variable, name in headings.items():
        if variable.categories:
            column = look_up(table, table.labels(name), variable.categories, variable.name)[0]
        else:
            column = table.numbers(name, variable.whole)
        values[problem.variables.index(variable)] = column
    try:
        return problem.states_from(values), table.cells.index
    except NoSuchStateError as error:
        raise table.error(table.cells.index[error.episode], str(error)) from None
