"""What a solver is, and the loop that those for an endless horizon share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from policysearch.core.mdp import KnownMDP
from policysearch.core.objective import Objective
from policysearch.errors import NotConvergedError, PolicySearchError, check_count, check_number
from policysearch.numerics.compute import Array
from policysearch.planning.average import solve_average
from policysearch.planning.dispatch import equations_for
from policysearch.planning.equations import Backup, Equations
from policysearch.planning.solution import RoundingLimitError, Solution


class Solver(ABC):
    """An exact method for a known MDP."""

    name: ClassVar[str]

    def choose(self, objective: Objective) -> "Solver":
        """The solver that does the work, or an error if this one cannot."""
        return self

    @abstractmethod
    def solve(self, mdp: KnownMDP, objective: Objective, terminal_rewards: Array | None = None) -> Solution:
        """V* and an optimal policy. `terminal_rewards` (states,) count only after a finite horizon."""


@dataclass
class Iterative(Solver):
    """A solver that improves V step by step. A subclass gives the step, `advance`.

    Attributes:
        tolerance: it stops once the bound on |V - V*| is at most this, or 1e-10 of the largest value where that is
            more.
        max_iterations: after so many it raises `NotConvergedError`.
    """

    tolerance: float = 1e-6
    max_iterations: int = 100_000

    def __post_init__(self) -> None:
        check_number("solver.tolerance", self.tolerance, 0)
        self.max_iterations = check_count("solver.max_iterations", self.max_iterations)

    def first_values(self, equations: Equations) -> Array:
        """The V to start from."""
        return equations.initial_values()

    @abstractmethod
    def advance(self, equations: Equations, backup: Backup) -> Array:
        """The next V (states,), given the backup of the present one."""

    def choose(self, objective: Objective) -> Solver:
        if objective.horizon:
            raise PolicySearchError(
                f"{self.name} finds one policy for ever, but this problem ends after {objective.horizon:,} decisions; "
                "use solver=backward_induction, or set problem.horizon=null."
            )
        return self

    def solve(self, mdp: KnownMDP, objective: Objective, terminal_rewards: Array | None = None) -> Solution:
        solver = self.choose(objective)
        if solver is not self:
            return solver.solve(mdp, objective, terminal_rewards)
        if objective.long_run:
            return solve_average(mdp, self._iterate)
        return self._iterate(equations_for(objective, mdp))

    def _iterate(self, equations: Equations) -> Solution:
        backup = equations.backup(self.first_values(equations))
        for iteration in range(1, self.max_iterations + 1):
            bounds = equations.bounds(backup, self.tolerance)
            allowed = bounds.allowed_error(self.tolerance)
            converged = bounds.error_bound <= allowed
            limited_by_rounding = allowed < bounds.rounding_floor and bounds.error_bound <= 2 * bounds.rounding_floor
            if converged or limited_by_rounding:
                # What is left of V's error can part actions that are equal.
                tie = min(bounds.error_bound, 4 * backup.span)
                pairs = equations.original_pairs(equations.greedy(backup, tie))
                solution = Solution(bounds.values, pairs, bounds.error_bound, iteration)
                if not converged:
                    raise RoundingLimitError(solution, allowed)
                return solution
            if iteration < self.max_iterations:
                backup = equations.backup(self.advance(equations, backup))
        bound = equations.bounds(backup, math.inf).error_bound
        raise NotConvergedError(
            f"{self.name} did not converge in {self.max_iterations:,} iterations: its error bound is {bound:.3g}, not "
            f"{allowed:.3g}. Raise solver.max_iterations or solver.tolerance, or use another solver."
        )


def best_possible(solver: Solver, mdp: KnownMDP, objective: Objective, terminal: Array | None = None) -> Solution:
    """`solver.solve`, but content with five digits where rounding allows no more. That will do to score a policy."""
    try:
        return solver.solve(mdp, objective, terminal)
    except RoundingLimitError as limit:
        if limit.solution.error_bound > 1e-5 * np.abs(limit.solution.values).max():
            raise
        return limit.solution
