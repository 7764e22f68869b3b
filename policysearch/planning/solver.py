"""What a solver is, and the loop that those for an endless horizon share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from policysearch.core.end_components import EndComponents
from policysearch.core.mdp import KnownMDP
from policysearch.core.objective import Objective
from policysearch.errors import NotConvergedError, PolicySearchError, check_count, check_number
from policysearch.numerics.compute import Array
from policysearch.planning.absorption import AbsorbingEquations
from policysearch.planning.equations import Backup, DiscountedEquations, Equations


@dataclass(frozen=True)
class Solution:
    """With a finite horizon, `values` and `pairs` are those of the first year."""

    values: Array
    pairs: Array  # the pair that each state takes
    error_bound: float  # on |values - V*|, in every state
    iterations: int
    yearly_values: Array | None = None  # (horizon + 1, states), the last being the terminal rewards
    yearly_pairs: Array | None = None  # (horizon, states)


class RoundingLimitError(NotConvergedError):
    """Floating point cannot give the accuracy that was asked for. `solution` is what it can give."""

    def __init__(self, solution: Solution, allowed: float) -> None:
        super().__init__(
            f"The process is so slow that rounding limits the error bound to {solution.error_bound:.3g}, not "
            f"{allowed:.3g}; raise solver.tolerance, or lower problem.discount."
        )
        self.solution = solution


class Solver(ABC):
    name: ClassVar[str]

    def choose(self, objective: Objective) -> "Solver":
        """The solver that does the work, or an error if this one cannot."""
        return self

    @abstractmethod
    def solve(self, mdp: KnownMDP, objective: Objective, terminal_rewards: Array | None = None) -> Solution: ...


@dataclass
class Iterative(Solver):
    """It improves V until the bound on its distance from V* is at most `tolerance`, or 1e-10 of the largest
    value where that is more."""

    tolerance: float = 1e-6
    max_iterations: int = 100_000

    def __post_init__(self) -> None:
        check_number("solver.tolerance", self.tolerance, 0)
        self.max_iterations = check_count("solver.max_iterations", self.max_iterations)

    def first_values(self, equations: Equations) -> Array:
        return equations.policy_start()

    @abstractmethod
    def advance(self, equations: Equations, backup: Backup) -> Array:
        """The next V."""

    def choose(self, objective: Objective) -> Solver:
        if objective.horizon:
            raise PolicySearchError(
                f"{self.name} finds one policy for ever, but this problem ends after {objective.horizon:,} decisions; "
                "use solver=backward_induction, or set problem.horizon=null."
            )
        return self

    def solve(self, mdp: KnownMDP, objective: Objective, terminal_rewards: Array | None = None) -> Solution:
        if (other := self.choose(objective)) is not self:
            return other.solve(mdp, objective, terminal_rewards)
        discount = objective.discount
        equations = (
            DiscountedEquations(mdp, discount) if discount < 1 else AbsorbingEquations(EndComponents(mdp.tabular()))
        )
        backup = equations.backup(self.first_values(equations))
        for iteration in range(1, self.max_iterations + 1):
            found = equations.enclose(backup, self.tolerance)
            allowed = found.allowed(self.tolerance)
            if found.bound <= allowed or (allowed < found.floor and found.bound <= 2 * found.floor):
                tie = min(found.bound, 4 * backup.span)  # what is left of V's error can part actions that are equal
                pairs = equations.original_pairs(equations.greedy(backup, tie))
                solution = Solution(found.values, pairs, found.bound, iteration)
                if found.bound > allowed:
                    raise RoundingLimitError(solution, allowed)
                return solution
            if iteration < self.max_iterations:
                backup = equations.backup(self.advance(equations, backup))
        bound = equations.enclose(backup, math.inf).bound
        raise NotConvergedError(
            f"{self.name} did not converge in {self.max_iterations:,} iterations: its error bound is {bound:.3g}, not "
            f"{allowed:.3g}. Raise solver.max_iterations or solver.tolerance, or use another solver."
        )


def best_possible(solver: Solver, mdp: KnownMDP, objective: Objective, terminal: Array | None = None) -> Solution:
    """For values that only score a policy, five digits will do where rounding allows no more."""
    try:
        return solver.solve(mdp, objective, terminal)
    except RoundingLimitError as limit:
        if limit.solution.error_bound > 1e-5 * np.abs(limit.solution.values).max():
            raise
        return limit.solution
