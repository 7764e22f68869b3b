"""The default solver."""

from dataclasses import dataclass

from policysearch.core.mdp import TabularMDP
from policysearch.core.objective import Objective
from policysearch.numerics.compute import Array
from policysearch.planning.backward import BackwardInduction
from policysearch.planning.equations import Backup, Equations
from policysearch.planning.iteration import SETTLED, PolicyIteration, policy_sweeps
from policysearch.planning.linear_systems import solve_linear
from policysearch.planning.solver import Solver

BRISK = 0.85  # backups pay while each shrinks the span of the changes to this share; see experiments/solver_choice.py
FEW_STATES = 5000  # for which the compiled linear solver is quicker even then
ROUGH = 0.1  # a policy's evaluation leaves this share of its residual, times 1 - γ


@dataclass
class AutoSolver(PolicyIteration):
    """Backups while they converge briskly, and a linear system where they do not."""

    name = "auto"

    def choose(self, objective: Objective) -> Solver:
        return BackwardInduction() if objective.horizon else self

    def advance(self, equations: Equations, backup: Backup) -> Array:
        if equations.discount == 1:
            return super().advance(equations, backup)
        if isinstance(equations.mdp, TabularMDP):
            return _evaluate_in_part(equations, backup)
        after = equations.backup(backup.improved)  # without a matrix, one policy costs about as much as all actions
        return after.improved if after.span <= BRISK * backup.span else super().advance(equations, backup)


def _evaluate_in_part(equations: Equations, backup: Backup) -> Array:
    """The next policy will differ, so a rough solution does. It is finer where the horizon magnifies its errors."""
    chain, discount, first = equations.mdp.follow(equations.greedy(backup)), equations.discount, backup.span
    if chain.n_states > FEW_STATES:
        for sweep, (swept, span) in enumerate(policy_sweeps(chain, discount, backup)):
            if not span > SETTLED * first:  # NaN ends it too
                return swept
            if span > first * BRISK ** (sweep - 1):  # two sweeps of grace
                break
    return backup.values + solve_linear(chain, discount, backup.change - backup.change.mean(), ROUGH * (1 - discount))
