"""The default solver."""

from dataclasses import dataclass

from policysearch.core.compute import Array
from policysearch.core.mdp import TabularMDP
from policysearch.core.objective import Objective
from policysearch.planning.backward import BackwardInduction
from policysearch.planning.equations import Backup, Equations
from policysearch.planning.iteration import SETTLED, PolicyIteration, policy_sweeps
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
    first = backup.span
    for sweep, (values, span) in enumerate(policy_sweeps(equations, backup)):
        if not span > SETTLED * first:  # NaN ends it too
            return values
        if span > first * BRISK ** (sweep - 1):  # two sweeps of grace
            break
    return None


def _sweep_all(equations: Equations, backup: Backup) -> Array | None:
    after = equations.backup(backup.improved)
    return after.improved if after.span <= BRISK * backup.span else None
