"""Value iteration, with an error bound on the values themselves."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.errors import NotConvergedError, check_count, check_number
from policysearch.core.mdp import KnownMDP

RELATIVE_TOLERANCE = 1e-10  # of the largest value: the most that floating point can be asked for
ROUNDING = 8 * np.finfo(float).eps  # of the largest value: the allowance for rounding in one backup


@dataclass(frozen=True)
class Solution:
    values: Array
    pairs: Array  # the pair that each state takes
    error_bound: float  # on |values - V*|, in every state
    iterations: int


@dataclass
class ValueIteration:
    """V ← TV, where (TV)(s) = max_a r(s, a) + γ E[V(s')].

    With Δ = TV - V, the optimum lies between TV + γ min(Δ) / (1 - γ) and TV + γ max(Δ) / (1 - γ)
    (MacQueen 1966). Iteration ends when that interval is narrow enough, and the values come from inside it.
    """

    name: ClassVar[str] = "value_iteration"
    tolerance: float = 1e-6
    max_iterations: int = 100_000

    def __post_init__(self) -> None:
        check_number("solver.tolerance", self.tolerance, 0)
        self.max_iterations = check_count("solver.max_iterations", self.max_iterations)

    def solve(self, mdp: KnownMDP, discount: float) -> Solution:
        values, horizon = np.zeros(mdp.n_states), discount / (1 - discount)
        for iteration in range(1, self.max_iterations + 1):
            q = mdp.q_values(values, discount)
            improved = mdp.state_maxima(q)
            change, values = improved - values, improved
            rounding = ROUNDING * np.abs(values).max()
            low, high = horizon * change.min(), horizon * change.max()
            bound = high - low + rounding / (1 - discount)
            estimate = values + (low + high) / 2
            if bound <= max(self.tolerance, RELATIVE_TOLERANCE * np.abs(estimate).max()):
                estimate[np.abs(estimate) <= (high - low) / 2] = 0  # so that a worthless state reads as 0
                return Solution(estimate, mdp.best_pairs(q, rounding), float(bound), iteration)
        raise NotConvergedError(
            f"Value iteration did not converge in {self.max_iterations:,} iterations: its error bound is "
            f"{bound:.3g}, not {self.tolerance:g}. Raise solver.max_iterations or solver.tolerance."
        )
