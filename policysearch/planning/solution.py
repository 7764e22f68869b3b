"""What a solver returns."""

from dataclasses import dataclass

from policysearch.errors import NotConvergedError
from policysearch.numerics.compute import Array


@dataclass(frozen=True)
class Solution:
    """Optimal values and a policy. With a finite horizon, `values` and `pairs` are those of the first year."""

    values: Array  # (states,)
    pairs: Array  # (states,) the pair that each state takes
    error_bound: float  # on |values - V*|, in every state
    iterations: int
    yearly_values: Array | None = None  # (horizon + 1, states), the last being the terminal rewards
    yearly_pairs: Array | None = None  # (horizon, states)
    risk: float | None = None  # from the start, where the problem has a limit on one

    @property
    def policy_pairs(self) -> Array:
        """The whole policy: (states,), or (horizon, states) where each year has its own."""
        return self.pairs if self.yearly_pairs is None else self.yearly_pairs


class RoundingLimitError(NotConvergedError):
    """Floating point cannot give the accuracy that was asked for. `solution` is what it can give."""

    def __init__(self, solution: Solution, allowed: float) -> None:
        super().__init__(
            f"The process is so slow that rounding limits the error bound to {solution.error_bound:.3g}, not "
            f"{allowed:.3g}; raise solver.tolerance, or lower problem.discount."
        )
        self.solution = solution
        self.allowed = allowed
