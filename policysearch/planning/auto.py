"""The default solver."""

from dataclasses import dataclass

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.mdp import TabularMDP
from policysearch.core.objective import Objective
from policysearch.planning.backward import BackwardInduction
from policysearch.planning.equations import Backup, Equations
from policysearch.planning.iteration import SETTLED, PolicyIteration
from policysearch.planning.solver import Solver

BRISK = 0.85  # backups pay while each shrinks the span of the changes to this share; see experiments/solver_choice.py


@dataclass
class AutoSolver(PolicyIteration):
    """Backups while they converge briskly, and a linear system where they do not."""

    name = "auto"

    def choose(self, objective: Objective) -> Solver:
        return BackwardInduction() if objective.horizon else self

    def advance(self, equations: Equations, backup: Backup) -> Array:
        values = None
        if equations.discount < 1:
            # Without a matrix, a backup of one policy costs about as much as one of all actions.
            values = (_sweep_policy if isinstance(equations.mdp, TabularMDP) else _sweep_all)(equations, backup)
        return super().advance(equations, backup) if values is None else values


def _sweep_policy(equations: Equations, backup: Backup) -> Array | None:
    chain, values = equations.mdp.follow(equations.greedy(backup)), backup.improved
    change = values - backup.values
    first, limit = np.ptp(change), np.ptp(change) / BRISK**2
    while (span := np.ptp(change)) > SETTLED * first:
        if span > limit:
            return None
        change = equations.discount * chain.expect(change)
        values, limit = values + change, limit * BRISK
    return values


def _sweep_all(equations: Equations, backup: Backup) -> Array | None:
    after = equations.backup(backup.improved)
    brisk = np.ptp(after.improved - after.values) <= BRISK * np.ptp(backup.improved - backup.values)
    return after.improved if brisk else None
