"""A problem's states, from a user's table with a row for each site, or a row for each state."""

from pathlib import Path

import numpy as np
import pandas as pd

from policysearch.core.network import Sites
from policysearch.core.problem import Problem, is_listable, require_listable
from policysearch.core.sites import SiteProblem
from policysearch.core.text import as_labels
from policysearch.core.variables import NoSuchStateError, Variable
from policysearch.errors import PolicySearchError, check_count, suggest
from policysearch.formats.account import Account
from policysearch.formats.labels import column_key
from policysearch.formats.places import PlaceTable
from policysearch.formats.sources import read_grid
from policysearch.formats.tables import NO, YES, Columns, Table, columns_in, with_header
from policysearch.numerics.compute import Array
from policysearch.problems.files.spellings import look_up
from policysearch.problems.tabular.end_state import EPISODE
from policysearch.problems.tabular.yearly import YearlyProblem

UNNAMED_SURVEY = Path("the survey")  # in messages about a DataFrame
MOST_SURVEYED = 1000  # states
TELLING_VARIABLES = 50  # the first ones, by which a header is recognised


def read_survey(
    problem: Problem, path: Path | pd.DataFrame, account: Account, year: int = 1
) -> tuple[Array, list[int]]:
    """The states that were surveyed in this year as a batch, and the line of each. A table of sites is one state."""
    if isinstance(problem, YearlyProblem):
        _check_year(problem, path, year)
        states, surveyed_lines = read_survey(problem.first_year, path, account)
        return problem.in_year(states, year), surveyed_lines
    by_variable = _variable_columns(problem)
    by_state = by_variable | {"state": ["state"]}
    by_site = _site_columns(problem) if isinstance(problem, SiteProblem) else {}
    grid = _grid(path, {**by_state, **by_site}, account)
    found = columns_in(grid, by_state)
    if isinstance(problem, SiteProblem) and len(columns_in(grid, by_site)) >= len(found):
        return _read_sites(problem, grid, by_site), [1]

    table = with_header(grid, {name: by_state[name] for name in found} or by_variable)
    check_count(f"The number of states in {table.path}", len(table.cells), 1, MOST_SURVEYED)
    states, lines = locate_states(problem, table)
    return states, lines.tolist()


def _grid(survey: Path | pd.DataFrame, columns: Columns, account: Account) -> Table:
    if isinstance(survey, Path):
        return read_grid(survey, columns, account)
    return Table.of(survey.reset_index() if survey.index.name else survey, UNNAMED_SURVEY, account)


def _check_year(problem: YearlyProblem, path: Path | pd.DataFrame, year: int) -> None:
    """Refuse a survey whose own column of years names another of the model's years. A date such as 2030 names none."""
    clock = problem.variables[0]
    column = {clock.name: [clock.name]}
    grid = _grid(path, {"state": ["state"], **_variable_columns(problem.first_year)}, Account())
    if not columns_in(grid, column):
        return
    table = with_header(grid, column)
    cells = table.cells[clock.name]
    years = table.parse_numbers(cells, whole=True)
    differs = (years >= clock.low) & (years <= clock.high) & (years != year)
    if differs.any():
        line = cells.index[differs.argmax()]
        fault = f"the year is {cells[line]}, but the advice is for year {year}; survey one year, and give it as --year."
        raise table.error(line, fault, clock.name)


def _variable_columns(problem: Problem) -> dict[str, list[str]]:
    return {variable.name: [variable.name] for variable in problem.variables[:TELLING_VARIABLES]}


def _site_columns(problem: SiteProblem) -> Columns:
    """The column of sites, and then one for each variable."""
    variables = *problem.site_variables, *problem.shared_variables
    columns = {variable.name: (variable.name, *variable.aliases) for variable in variables}
    taken = {column_key(name) for name in columns}
    headings = [heading for heading in problem.sites.headings if column_key(heading) not in taken]
    return {headings[0]: headings} | columns


def _read_sites(problem: SiteProblem, grid: Table, columns: Columns) -> Array:
    site_column = next(iter(columns))
    required = {name: headings for name, headings in columns.items() if name not in problem.survey_defaults}
    table = with_header(grid, required, columns)
    variables = *problem.site_variables, *problem.shared_variables
    table = table.reading(
        labels=[site_column, *(variable.name for variable in variables if variable.categories)],
        numeric=[variable.name for variable in variables if not variable.categories],
    )
    table = _in_site_order(PlaceTable.named_by(table, site_column), problem.sites)

    def values_of(variable: Variable) -> Array:
        if variable.name in table.cells:
            return read_values(table, variable.name, variable)
        return np.full(len(problem.sites), problem.survey_defaults[variable.name])

    values = [values_of(variable) for variable in problem.site_variables]
    for variable in problem.shared_variables:
        shared = values_of(variable)
        if (differs := shared != shared[0]).any():
            message = f"{variable.name!r} differs from that of the others; the model has one for all, so repeat it."
            raise table.error(table.cells.index[differs.argmax()], message, variable.name)
        values.append(shared[:1])
    try:
        return problem.states_from(np.concatenate(values, dtype=float)[:, None])
    except NoSuchStateError as error:
        raise PolicySearchError(f"{table.path}: {error}") from None


def _in_site_order(table: PlaceTable, sites: Sites) -> Table:
    """A site with a name such as "reach 3" may go by its number."""
    noun, names = table.noun, table.names
    if all(site.startswith(f"{noun} ") for site in sites.names):
        names = names.str.replace(r"^(\d+)$", rf"{noun} \1", regex=True)
    positions = pd.Series(look_up(table.unnamed(), names, sites.names, noun)[0], names.index)
    if (again := positions.duplicated()).any():
        raise table.error(again.idxmax(), f"it is listed twice; give each {noun} one row.")
    if len(positions) < len(sites):
        absent = sites.names[np.setdiff1d(np.arange(len(sites)), positions)[0]]
        raise PolicySearchError(f"{table.path} has no row for {absent!r}; give one for every {noun}.")
    return table.rows(positions.sort_values().index)


def read_values(table: Table, column: str, variable: Variable) -> Array:
    """A column as the variable's values.

    Yes and no are understood where they can mean one thing only: for a count from 0 to 1, and for a variable that is
    named after one of its two categories, such as `infested` with the categories clear and infested.
    """
    if not variable.categories:
        is_flag = variable.whole and (variable.low, variable.high) == (0, 1)
        if is_flag and table.labels(column).str.casefold().isin(YES + NO).any():
            return table.flags(column).astype(float)
        return table.numbers(column, variable.whole)
    labels = table.labels(column)
    if len(variable.categories) == 2 and variable.name in variable.categories:
        (other,) = set(variable.categories) - {variable.name}
        answers = dict.fromkeys((*YES, "1"), variable.name) | dict.fromkeys((*NO, "0"), other)
        labels = labels.str.casefold().map(answers).fillna(labels)
    return look_up(table, labels, variable.categories, variable.name)[0]


def locate_states(problem: Problem, table: Table) -> tuple[Array, pd.Index]:
    """From a column for each state variable, or else from a column `state` with the model's labels; and their lines."""
    headings = {column_key(name): name for name in table.cells}
    variables = [v for v in problem.variables if v != EPISODE or v.name in headings]  # by default it is running
    missing = [variable.name for variable in variables if column_key(variable.name) not in headings]
    if missing and "state" in headings:
        if len(variables) == 1 and not getattr(problem, "labels", None):
            return _by_variables(problem, table, {variables[0]: headings["state"]})
        if is_listable(problem):
            return _by_labels(problem, table, headings["state"])
    if missing:
        raise PolicySearchError(
            f"{table.path} has no column for the state variable {missing[0]!r}; add one, or rename another. "
            + suggest(missing[0], table.cells.columns).replace("Choose from", "It has")
        )
    return _by_variables(problem, table, {variable: headings[column_key(variable.name)] for variable in variables})


def _by_labels(problem: Problem, table: Table, column: str) -> tuple[Array, pd.Index]:
    problem = require_listable(problem)
    labels = problem.labels or as_labels(range(problem.pairs.n_states))
    cells = table.reading([column]).labels(column)
    positions, _ = look_up(table, cells, labels, "state")
    return problem.list_states().take(positions, axis=-1), cells.index


def _by_variables(problem: Problem, table: Table, columns: dict[Variable, str]) -> tuple[Array, pd.Index]:
    table = table.reading(
        labels=[column for variable, column in columns.items() if variable.categories],
        numeric=[column for variable, column in columns.items() if not variable.categories],
    )
    values = np.zeros((len(problem.variables), len(table.cells)))
    for row, variable in enumerate(problem.variables):
        if variable in columns:
            values[row] = read_values(table, columns[variable], variable)
    try:
        return problem.states_from(values), table.cells.index
    except NoSuchStateError as error:
        raise table.error(table.cells.index[error.episode], str(error)) from None
