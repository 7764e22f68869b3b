"""What is maximised."""

import math
from dataclasses import dataclass

from policysearch.core.errors import PolicySearchError, check_count, check_number

MAX_HORIZON = 100_000
MAX_STATE_YEARS = 10**7  # for a policy per year


@dataclass(frozen=True)
class Objective:
    """The expected Σ γ^t r_t: for `horizon` decisions, for ever, or, with γ = 1, until the episode ends."""

    discount: float
    horizon: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.discount, int | float) and 1 < self.discount <= 100:
            raise PolicySearchError(
                f"problem.discount is {self.discount:g}, but it is a factor from 0 to 1 and not a rate: for a rate of "
                f"{self.discount:g} % a step, set it to 1 / (1 + {self.discount / 100:g}) = "
                f"{1 / (1 + self.discount / 100):.4f}."
            )
        check_number("problem.discount", self.discount, 0, 1)
        object.__setattr__(self, "discount", float(self.discount))
        if self.horizon is not None:
            object.__setattr__(self, "horizon", check_count("problem.horizon", self.horizon, 1, MAX_HORIZON))

    @property
    def until_absorption(self) -> bool:
        return self.horizon is None and self.discount == 1

    def total_weight(self, step: int = 0) -> float:
        """Σ γ^t over the decisions that are left at this step."""
        left = self.horizon - step if self.horizon else math.inf
        return left if self.discount == 1 else (1 - self.discount**left) / (1 - self.discount)

    def too_long_for(self, states: int) -> str | None:
        if states * (self.horizon or 0) <= MAX_STATE_YEARS:
            return None
        return (
            f"{self.horizon:,} years of {states:,} states are too many to solve exactly (the limit is "
            f"{MAX_STATE_YEARS:,} in all); shorten problem.horizon, or set it to null with a discount below 1."
        )

    def __str__(self) -> str:
        if self.until_absorption:
            return "total reward until absorption"
        weighting = "undiscounted" if self.discount == 1 else f"discount {self.discount:g}"
        return weighting if self.horizon is None else f"{self.horizon:,} decisions, {weighting}"
