"""The default solver."""

from dataclasses import dataclass

from policysearch.core.mdp import TabularMDP
from policysearch.core.objective import Objective
from policysearch.numerics.compute import Array
from policysearch.planning.backward import BackwardInduction
from policysearch.planning.equations import Backup, DiscountedEquations, Equations
from policysearch.planning.iteration import SWEEP_TOLERANCE, PolicyIteration, policy_sweeps
from policysearch.planning.linear_systems import solve_linear
from policysearch.planning.solver import Solver

# Backups pay while each shrinks the residual's span to this share; see experiments/solver_choice.py.
FAST_CONTRACTION = 0.85
FEW_STATES = 5000  # for which the compiled linear solver is quicker even then
ROUGH_ACCURACY = 0.1  # a policy's evaluation leaves this share of its residual, times 1 - γ


@dataclass
class AutoSolver(PolicyIteration):
    """Policy iteration that evaluates a policy by backups while they converge fast, and otherwise as a linear system.

    Over a finite horizon, it is backward induction.

    >>> moves = {"stay": np.eye(2), "switch": np.array([[0, 1], [1, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 1], discount=0.5)
    >>> ps.solve(problem, ps.AutoSolver()).score.solution.values.round(4).tolist()
    [1.0, 2.0]
    """

    name = "auto"

    def choose(self, objective: Objective) -> Solver:
        return BackwardInduction() if objective.horizon else self

    def advance(self, equations: Equations, backup: Backup) -> Array:
        if not isinstance(equations, DiscountedEquations):  # the short cuts below rest on T being a contraction
            return super().advance(equations, backup)
        if isinstance(equations.mdp, TabularMDP):
            return _evaluate_in_part(equations, backup)
        # Without a matrix, a backup of one policy costs about as much as one of all actions.
        next_backup = equations.backup(backup.improved)
        if next_backup.span <= FAST_CONTRACTION * backup.span:
            return next_backup.improved
        return super().advance(equations, backup)


def _evaluate_in_part(equations: DiscountedEquations, backup: Backup) -> Array:
    """Roughly the greedy policy's values, which will do because the next policy will differ."""
    chain = equations.mdp.follow(equations.greedy(backup))
    discount = equations.discount
    if chain.n_states > FEW_STATES:
        for sweep, (values, span) in enumerate(policy_sweeps(chain, discount, backup)):
            if not span > SWEEP_TOLERANCE * backup.span:  # NaN ends it too
                return values
            if span > backup.span * FAST_CONTRACTION ** (sweep - 1):  # two sweeps of grace
                break
    centred_residual = backup.residual - backup.residual.mean()
    accuracy = ROUGH_ACCURACY * (1 - discount)  # finer where a long horizon magnifies the errors
    return backup.values + solve_linear(chain, discount, centred_residual, accuracy)
