"""The default solver."""

from dataclasses import dataclass

from policysearch.core.compute import Array
from policysearch.core.mdp import KnownMDP
from policysearch.core.objective import Objective
from policysearch.planning.backward import BackwardInduction
from policysearch.planning.iteration import ModifiedPolicyIteration, PolicyIteration
from policysearch.planning.solver import Solution, Solver

SWEEPS_WIN_UP_TO = 0.98  # the discount; see experiments/solver_choice.py


@dataclass
class AutoSolver(Solver):
    """Whichever solver is fastest for the objective."""

    name = "auto"
    tolerance: float = 1e-6
    max_iterations: int = 10_000

    def choose(self, objective: Objective) -> Solver:
        kind = ModifiedPolicyIteration if objective.discount <= SWEEPS_WIN_UP_TO else PolicyIteration
        endless = kind(self.tolerance, self.max_iterations)
        return BackwardInduction() if objective.horizon else endless

    def solve(self, mdp: KnownMDP, objective: Objective, terminal_rewards: Array | None = None) -> Solution:
        return self.choose(objective).solve(mdp, objective, terminal_rewards)
