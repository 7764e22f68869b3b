"""The Bellman equations V = TV, where (TV)(s) = max_a r(s, a) + γ E[V(s')], and how far a V is from solving them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from policysearch.core.mdp import KnownMDP
from policysearch.numerics.compute import Array, kernel
from policysearch.planning.linear_systems import solve_linear

EPSILON = float(np.finfo(float).eps)
ROUNDING = 8 * EPSILON  # of the largest value: the allowance for rounding in one backup
RELATIVE_TOLERANCE = 1e-10  # of the largest value: the most that floating point can be asked for


class Backup(NamedTuple):
    """One application of the Bellman operator T to some values V."""

    values: Array  # (states,) V
    q: Array  # (pairs,) r(s, a) + γ E[V(s')]
    improved: Array  # (states,) TV
    residual: Array  # (states,) TV - V
    low: float  # the least residual
    high: float  # the greatest
    rounding: float  # how far rounding may have moved an entry of q

    @classmethod
    def of(cls, mdp: KnownMDP, values: Array, discount: float) -> "Backup":
        q = mdp.q_values(values, discount)
        improved = mdp.state_maxima(q)
        residual, low, high, largest = _residual(values, improved)
        return cls(
            values=values, q=q, improved=improved, residual=residual, low=low, high=high, rounding=ROUNDING * largest
        )

    @property
    def span(self) -> float:
        """The span seminorm of the residual."""
        return self.high - self.low


@kernel
def _residual(values: Array, improved: Array) -> tuple[Array, float, float, float]:
    """TV - V, its least and greatest entries, and the largest of |V| and |TV|. After an overflow those are NaN."""
    residual = improved - values
    low = np.inf
    high = -np.inf
    largest = 0.0
    for s in range(len(residual)):
        low = min(low, residual[s])
        high = max(high, residual[s])
        largest = max(largest, abs(values[s]), abs(improved[s]))
    if not np.isfinite(residual.sum()):
        return residual, np.nan, np.nan, np.nan
    return residual, low, high, largest


class ValueBounds(NamedTuple):
    """V* is within `error_bound` of `values`, in every state."""

    values: Array
    error_bound: float
    rounding_floor: float  # the part of the bound that is due to rounding, which no iteration removes
    scale: float = 0.0  # what the tolerance is relative to, if that is more than the values

    def allowed_error(self, tolerance: float) -> float:
        """The tolerance shrinks with values below 1, so that a model in tiny units is still solved."""
        largest = max(float(np.abs(self.values).max()), self.scale)
        return max(tolerance * min(1, largest), RELATIVE_TOLERANCE * largest)


class Equations(ABC):
    """All that an iterative solver knows about an objective. `equations_for` picks the subclass.

    Attributes:
        mdp: the model to iterate on. It has the states of the one that was given, but may have other pairs.
        discount: γ.
    """

    mdp: KnownMDP
    discount: float

    def backup(self, values: Array) -> Backup:
        return Backup.of(self.mdp, values, self.discount)

    def greedy(self, backup: Backup, tie: float = 0.0) -> Array:
        """Each state's best pair. Of those that differ by rounding alone, or by `tie`, the first."""
        return self.mdp.first_reaching(backup.q, backup.improved - max(tie, backup.rounding))

    @abstractmethod
    def bounds(self, backup: Backup, tolerance: float) -> ValueBounds:
        """Bounds on V*. Where they clearly miss the tolerance, they may be left infinite."""

    @abstractmethod
    def correction(self, pairs: Array, residual: Array) -> Array:
        """The x with (I - γP) x = residual, where P is the chain of the policy that takes these pairs.

        If `residual` is that policy's Bellman residual at V, then V + x is its value. All are arrays (states,).
        """

    def initial_values(self) -> Array:
        """Values from which policy iteration is safe to start."""
        return np.zeros(self.mdp.n_states)

    def iterated(self, backup: Backup) -> Array:
        """The next V of value iteration."""
        return backup.improved

    def original_pairs(self, pairs: Array) -> Array:
        """A policy for `mdp` as one for the model that was given."""
        return pairs


class DiscountedEquations(Equations):
    """The equations for γ < 1.

    A constant added to V changes neither the policy nor the bounds. So V is kept centred on 0, where rounding is
    least, and corrections are found only up to a constant.
    """

    def __init__(self, mdp: KnownMDP, discount: float) -> None:
        self.mdp = mdp
        self.discount = discount

    def backup(self, values: Array) -> Backup:
        centre = (values.max() + values.min()) / 2
        return super().backup(values - centre)

    def bounds(self, backup: Backup, tolerance: float) -> ValueBounds:
        """With Δ = TV - V, V* lies between TV + γ min(Δ) / (1 - γ) and TV + γ max(Δ) / (1 - γ) (MacQueen 1966)."""
        future_weight = self.discount / (1 - self.discount)
        low = future_weight * backup.low
        high = future_weight * backup.high
        values = backup.improved + (low + high) / 2
        rounding_floor = 2 * backup.rounding / (1 - self.discount) + ROUNDING * abs(high)
        error_bound = high - low + rounding_floor
        values[np.abs(values) <= error_bound / 2] = 0  # so that a worthless state reads as 0
        return ValueBounds(values, error_bound, rounding_floor)

    def correction(self, pairs: Array, residual: Array) -> Array:
        return solve_linear(self.mdp.follow(pairs), self.discount, residual - residual.mean())
