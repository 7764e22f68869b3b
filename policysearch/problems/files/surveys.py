"""A problem's states, from the rows of a user's table."""

import numpy as np
import pandas as pd

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError, suggest
from policysearch.core.problem import FiniteProblem, NoSuchStateError, Problem
from policysearch.core.spaces import as_labels
from policysearch.problems.files.rows import look_up
from policysearch.problems.files.tables import Table
from policysearch.problems.labels import column_key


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
    return states_on_lines(problem, values, table, table.cells.index)


def states_on_lines(problem: Problem, values: Array, table: Table, lines: pd.Index) -> Array:
    try:
        return problem.states_from(values)
    except NoSuchStateError as error:
        raise table.error(lines[error.episode], str(error)) from None
