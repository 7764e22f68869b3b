"""What is maximised: the sum of γ^t r_t for ever, for some decisions or until the end; or the mean r_t in the long run.

Each objective says how long its episodes run and how its rewards are weighted. `planning.equations_for` gives its
Bellman equations.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from policysearch.errors import PolicySearchError, check_count, check_number
from policysearch.numerics.compute import Array

MAX_HORIZON = 100_000
MAX_STATE_YEARS = 10**7  # for a policy per year
LONG_RUN_STEPS = 480  # of an episode at first; its counted part is a whole number of most short cycles
NEARLY_UNDISCOUNTED = 0.99


class Objective(ABC):
    """The base of `Discounted`, `FiniteHorizon`, `TotalReward` and `AverageReward`.

    Attributes:
        discount: γ, the weight of next step's reward against this step's.
        horizon: the number of decisions, or None where there is no last one.
        until_absorption: whether only the problem itself can end an episode.
        long_run: whether the value is a reward per step, and not a sum.

    >>> print(Objective.of(discount=0.95, horizon=20))
    20 decisions, discount 0.95
    """

    discount: float
    horizon: int | None
    until_absorption: ClassVar[bool] = False
    long_run: ClassVar[bool] = False

    @staticmethod
    def of(discount: float, horizon: int | None = None) -> "Objective":
        """The objective that the settings `discount` and `horizon` stand for.

        >>> Objective.of(0.9), Objective.of(1, horizon=20), Objective.of(1)
        (Discounted(discount=0.9), FiniteHorizon(horizon=20, discount=1.0), TotalReward())
        """
        if horizon is not None:
            return FiniteHorizon(horizon, discount)
        return TotalReward() if _checked_discount(discount) == 1 else Discounted(discount)

    @abstractmethod
    def episode_length(self, truncation: float, step: int = 0) -> int:
        """The most steps to simulate from this step on. An endless episode stops once γ^t is at most `truncation`."""

    @abstractmethod
    def total_weight(self, step: int = 0) -> float:
        """Σ γ^t over the decisions that are left at this step, which is what a reward of 1 a step is worth."""

    def weight(self, step: int, length: int) -> float:
        """Of this step's reward, in the return of an episode that is simulated for `length` steps."""
        return self.discount**step

    def year_shares(self, length: int) -> Array:
        """(length,): how much each year counts in a share of the years. The last stands for all that are cut off."""
        shares = self.discount ** np.arange(length)
        shares[:-1] *= 1 - self.discount
        return shares

    @property
    def learning_discount(self) -> float:
        """The γ of methods that learn values step by step, which the long run would make infinite."""
        return NEARLY_UNDISCOUNTED if self.long_run else self.discount

    @property
    def half_life(self) -> float:
        """The steps in which discounting halves a reward."""
        if self.discount == 1:
            return math.inf
        return math.log(0.5) / math.log(max(self.discount, 1e-300))

    def too_long_for(self, states: int) -> str | None:
        """Why a model with so many states cannot be solved exactly under this objective, if it cannot."""
        return None

    def settings(self) -> dict[str, Any]:
        """The arguments of `Objective.of`."""
        return {"discount": self.discount, "horizon": self.horizon}


@dataclass(frozen=True)
class Discounted(Objective):
    """E[Σ γ^t r_t] over t = 0, 1, ..., with γ below 1.

    >>> round(Discounted(0.9).total_weight(), 6)
    10.0
    """

    discount: float
    horizon = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "discount", _checked_discount(self.discount))
        if self.discount == 1:
            raise PolicySearchError("A discounted objective needs a discount below 1; lower it, or use TotalReward().")

    def episode_length(self, truncation: float, step: int = 0) -> int:
        return max(1, math.ceil(-self.half_life * math.log2(truncation)))

    def total_weight(self, step: int = 0) -> float:
        return 1 / (1 - self.discount)

    def __str__(self) -> str:
        return f"discount {self.discount:g}"


@dataclass(frozen=True)
class FiniteHorizon(Objective):
    """E[Σ γ^t r_t + γ^H terminal reward] over t = 0, ..., H - 1, where H is the `horizon`.

    >>> FiniteHorizon(20).total_weight(step=5)
    15
    """

    horizon: int
    discount: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "discount", _checked_discount(self.discount))
        object.__setattr__(self, "horizon", check_count("problem.horizon", self.horizon, 1, MAX_HORIZON))

    def episode_length(self, truncation: float, step: int = 0) -> int:
        return self.horizon - step

    def total_weight(self, step: int = 0) -> float:
        left = self.horizon - step
        return left if self.discount == 1 else (1 - self.discount**left) / (1 - self.discount)

    def year_shares(self, length: int) -> Array:
        return np.full(length, 1 / length)

    def too_long_for(self, states: int) -> str | None:
        if states * self.horizon <= MAX_STATE_YEARS:
            return None
        return (
            f"{self.horizon:,} years of {states:,} states are too many to solve exactly (the limit is "
            f"{MAX_STATE_YEARS:,} in all); shorten problem.horizon, or set it to null with a discount below 1."
        )

    def __str__(self) -> str:
        weighting = "undiscounted" if self.discount == 1 else f"discount {self.discount:g}"
        return f"{self.horizon:,} decisions, {weighting}"


@dataclass(frozen=True)
class TotalReward(Objective):
    """E[Σ r_t] until the problem ends the episode, as when a species is lost.

    >>> str(TotalReward())
    'total reward until absorption'
    """

    discount = 1.0
    horizon = None
    until_absorption = True

    def episode_length(self, truncation: float, step: int = 0) -> int:
        return MAX_HORIZON

    def total_weight(self, step: int = 0) -> float:
        return math.inf

    def __str__(self) -> str:
        return "total reward until absorption"


@dataclass(frozen=True)
class AverageReward(Objective):
    """The limit of E[r_0 + ... + r_(T-1)] / T, which is called the gain.

    A simulated episode gives its mean reward, but for its first quarter, in which the start is forgotten.

    >>> [AverageReward().weight(step, length=4) for step in (0, 1)]
    [0.0, 0.3333333333333333]
    """

    discount = 1.0
    horizon = None
    long_run = True

    def episode_length(self, truncation: float, step: int = 0) -> int:
        return LONG_RUN_STEPS

    def total_weight(self, step: int = 0) -> float:
        return 1.0

    def weight(self, step: int, length: int) -> float:
        burn_in = length // 4
        return 0.0 if step < burn_in else 1 / (length - burn_in)

    def year_shares(self, length: int) -> Array:
        return np.array([self.weight(step, length) for step in range(length)])

    def __str__(self) -> str:
        return "average reward per step in the long run, with no discount or horizon"


def _checked_discount(discount: float) -> float:
    if isinstance(discount, int | float) and 1 < discount <= 100:
        rate = discount / 100
        raise PolicySearchError(
            f"problem.discount is {discount:g}, but it is a factor from 0 to 1 and not a rate: for a rate of "
            f"{discount:g} % a step, set it to 1 / (1 + {rate:g}) = {1 / (1 + rate):.4f}."
        )
    check_number("problem.discount", discount, 0, 1)
    return float(discount)
