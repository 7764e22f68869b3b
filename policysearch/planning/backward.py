"""Backward induction, for a finite horizon."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from policysearch.core.mdp import KnownMDP
from policysearch.core.objective import Objective
from policysearch.core.staged import StagedMDP
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.planning.equations import Backup
from policysearch.planning.solution import Solution
from policysearch.planning.solver import Solver


@dataclass
class BackwardInduction(Solver):
    """V_H is the terminal reward, and V_t = T V_{t+1} for t = H - 1, ..., 0. It is exact but for rounding.

    >>> moves = {"stay": np.eye(2), "switch": np.array([[0, 1], [1, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 1], discount=1, horizon=3)
    >>> ps.solve(problem, ps.BackwardInduction()).score.solution.values.round(4).tolist()
    [2.0, 3.0]
    """

    name = "backward_induction"

    def choose(self, objective: Objective) -> Solver:
        if not objective.horizon:
            raise PolicySearchError(
                "backward_induction needs a last year; set problem.horizon, or use solver=policy_iteration."
            )
        return self

    def solve(self, mdp: KnownMDP, objective: Objective, terminal_rewards: Array | None = None) -> Solution:
        self.choose(objective)
        if isinstance(mdp, StagedMDP):
            return _solve_by_year(mdp, objective)
        if terminal_rewards is None:
            terminal_rewards = np.zeros(mdp.n_states)
        return backward_induction(lambda year: mdp, objective, terminal_rewards)


def _solve_by_year(mdp: StagedMDP, objective: Objective) -> Solution:
    """Where the state says which year it is, one value and one pair for each state are the whole solution."""
    size = mdp.states_per_year
    yearly = backward_induction(mdp.in_year, objective, np.zeros(size))
    assert yearly.yearly_values is not None and yearly.yearly_pairs is not None
    pairs = (yearly.yearly_pairs + mdp.first_pairs_of_years[:, None]).ravel()
    return Solution(yearly.yearly_values[:-1].ravel(), pairs, yearly.error_bound, yearly.iterations)


def backward_induction(mdp_in: Callable[[int], KnownMDP], objective: Objective, terminal_rewards: Array) -> Solution:
    """Solve a model that may differ from year to year, as the chain of a policy does.

    Args:
        mdp_in: gives the model of a year, counted from 0.
        terminal_rewards: (states,) what each state is worth after the last decision.
    """
    horizon = objective.horizon or 0
    n_states = len(terminal_rewards)
    values = np.empty((horizon + 1, n_states))
    pairs = np.empty((horizon, n_states), np.int32)
    values[horizon] = terminal_rewards
    error_bound = 0.0
    for year in reversed(range(horizon)):
        mdp = mdp_in(year)
        backup = Backup.of(mdp, values[year + 1], objective.discount)
        values[year] = backup.improved
        pairs[year] = mdp.best_pairs(backup.q, backup.rounding)
        error_bound = objective.discount * error_bound + 2 * backup.rounding
    return Solution(
        values=values[0],
        pairs=pairs[0],
        error_bound=error_bound,
        iterations=horizon,
        yearly_values=values,
        yearly_pairs=pairs,
    )
