"""A policy as a table with a row per state, as in policy.csv."""

import numpy as np
import pandas as pd

from policysearch.core.actions import action_labels
from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, KnownProblem, is_listable, require_listable
from policysearch.core.staged import StagedMDP
from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.planning.alternatives import alternatives
from policysearch.planning.evaluation import policy_pairs
from policysearch.planning.solution import Solution
from policysearch.policies.grid import GridPolicy


def policy_table(
    policy: Policy, solution: Solution | None, year: int, *, with_alternatives: bool
) -> pd.DataFrame | None:
    """Each state's variables, action and value. None if the states cannot be listed, or a known model was only sampled.

    Args:
        solution: the policy's actions and values, if they were computed. A simulator has none, and its values are NaN.
        year: of a finite horizon, counted from 1.
        with_alternatives: whether to add ties and the second-best action.
    """
    if isinstance(policy, GridPolicy):
        return policy.table(check_count("year", year, low=1, high=len(np.atleast_2d(policy.choices))))
    if not is_listable(policy.problem):
        return None
    problem = require_listable(policy.problem)
    if solution is None:
        if isinstance(problem, KnownProblem):
            return None
        unknown = np.full(problem.pairs.n_states, np.nan)
        solution = Solution(values=unknown, pairs=policy_pairs(problem, policy), error_bound=np.inf, iterations=0)
    if isinstance(problem.pairs, StagedMDP):  # the year is part of the state
        check_count("year", year, low=1, high=problem.pairs.n_years)
        size = problem.pairs.states_per_year
        all_years = with_states(problem, _columns(problem, solution, year, with_alternatives))
        return all_years.iloc[(year - 1) * size : year * size, 1:].reset_index(drop=True)
    last_year = 1 if solution.yearly_pairs is None else len(solution.yearly_pairs)
    check_count("year", year, low=1, high=last_year)
    return with_states(problem, _columns(problem, solution, year, with_alternatives))


def yearly_table(policy: Policy, solution: Solution | None, *, with_alternatives: bool) -> pd.DataFrame | None:
    """The tables of all years, one below the other. None unless each year has its own."""
    problem = policy.problem
    if isinstance(policy, GridPolicy) and not policy.stationary:
        tables = {year: policy.table(year) for year in range(1, len(policy.choices) + 1)}
        return pd.concat(tables, names=["year"]).reset_index(level="year")
    if solution is None or not isinstance(problem, FiniteProblem):
        return None
    if isinstance(problem.pairs, StagedMDP):
        return with_states(problem, _columns(problem, solution, 1, with_alternatives))
    if solution.yearly_pairs is None:
        return None
    years = np.arange(1, len(solution.yearly_pairs) + 1)
    by_year = [_columns(problem, solution, year, with_alternatives) for year in years.tolist()]
    columns = {"year": years.repeat(len(solution.values))}
    for name in by_year[0]:
        columns[name] = np.concatenate([one_year[name] for one_year in by_year])
    table = with_states(problem, columns)
    return table[["year", *table.columns.drop("year")]]


def with_states(problem: FiniteProblem, columns: dict[str, Array]) -> pd.DataFrame:
    """A table of the state variables and then these columns, which go through all the states once or several times."""
    rows = len(next(iter(columns.values())))
    repeats = rows // problem.pairs.n_states
    states = {}
    for name, values in problem.state_columns().items():
        heading = f"state_{name}" if name in columns else name
        states[heading] = np.tile(values, repeats)
    return pd.DataFrame(states | columns)


def _columns(problem: FiniteProblem, solution: Solution, year: int, with_alternatives: bool) -> dict[str, Array]:
    if solution.yearly_pairs is not None and solution.yearly_values is not None:
        pairs = solution.yearly_pairs[year - 1]
        values = solution.yearly_values[year - 1]
        next_values = solution.yearly_values[year]
    else:
        pairs = solution.pairs
        values = next_values = solution.values
    columns = {"action": action_labels(problem.actions, problem.pairs.actions[pairs]), "value": values}
    if with_alternatives and isinstance(problem, KnownProblem):
        columns |= alternatives(problem, pairs, next_values, solution.error_bound)
    return columns
