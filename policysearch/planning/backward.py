"""Backward induction, for a finite horizon."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from policysearch.core.mdp import KnownMDP
from policysearch.core.objective import Objective
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.planning.equations import Backup
from policysearch.planning.solver import Solution, Solver


@dataclass
class BackwardInduction(Solver):
    """V_H is the terminal reward, and V_t = T V_{t+1}. It is exact but for rounding."""

    name = "backward_induction"

    def choose(self, objective: Objective) -> Solver:
        if not objective.horizon:
            raise PolicySearchError(
                "backward_induction needs a last year; set problem.horizon, or use solver=policy_iteration."
            )
        return self

    def solve(self, mdp: KnownMDP, objective: Objective, terminal_rewards: Array | None = None) -> Solution:
        self.choose(objective)
        return induct(
            lambda year: mdp, objective, np.zeros(mdp.n_states) if terminal_rewards is None else terminal_rewards
        )


def induct(mdp_in: Callable[[int], KnownMDP], objective: Objective, terminal_rewards: Array) -> Solution:
    """The model may differ from year to year, as the chain of a policy does."""
    horizon, bound = objective.horizon or 0, 0.0
    values, pairs = np.empty((horizon + 1, len(terminal_rewards))), np.empty((horizon, len(terminal_rewards)), np.int32)
    values[horizon] = terminal_rewards
    for year in reversed(range(horizon)):
        backup = Backup.of(mdp := mdp_in(year), values[year + 1], objective.discount)
        values[year], pairs[year] = backup.improved, mdp.best_pairs(backup.q, backup.rounding)
        bound = objective.discount * bound + 2 * backup.rounding
    return Solution(values[0], pairs[0], bound, horizon, values, pairs)
