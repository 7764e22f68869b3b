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
    values: Array  # V
    q: Array
    improved: Array  # TV
    change: Array  # TV - V
    low: float  # the least change
    high: float
    rounding: float

    @classmethod
    def of(cls, mdp: KnownMDP, values: Array, discount: float) -> "Backup":
        improved = mdp.state_maxima(q := mdp.q_values(values, discount))
        change, low, high, largest = _changes(values, improved)
        return cls(values, q, improved, change, low, high, ROUNDING * largest)

    @property
    def span(self) -> float:
        return self.high - self.low


@kernel
def _changes(values: Array, improved: Array) -> tuple[Array, float, float, float]:
    change, low, high, largest = improved - values, np.inf, -np.inf, 0.0
    for s in range(len(change)):
        low, high = min(low, change[s]), max(high, change[s])
        largest = max(largest, abs(values[s]), abs(improved[s]))
    return (change, low, high, largest) if np.isfinite(change.sum()) else (change, np.nan, np.nan, np.nan)


class Enclosure(NamedTuple):
    """V* is within `bound` of `values`, in every state."""

    values: Array
    bound: float
    floor: float  # the part of the bound that is due to rounding, which no iteration removes

    def allowed(self, tolerance: float) -> float:
        """The tolerance shrinks with values below 1, so that a model in tiny units is still solved."""
        largest = float(np.abs(self.values).max())
        return max(tolerance * min(1, largest), RELATIVE_TOLERANCE * largest)


class Equations(ABC):
    mdp: KnownMDP
    discount: float

    def backup(self, values: Array) -> Backup:
        return Backup.of(self.mdp, values, self.discount)

    def greedy(self, backup: Backup, tie: float = 0.0) -> Array:
        """The best pairs. Of those that differ by rounding alone, or by `tie`, the first."""
        return self.mdp.first_reaching(backup.q, backup.improved - max(tie, backup.rounding))

    @abstractmethod
    def enclose(self, backup: Backup, tolerance: float) -> Enclosure:
        """Bounds on V*. Where they clearly miss the tolerance, they may be left infinite."""

    @abstractmethod
    def correction(self, pairs: Array, residual: Array) -> Array:
        """The x with (I - γP) x = residual, for the policy that takes these pairs."""

    def policy_start(self) -> Array:
        """Values from which improving policies is safe."""
        return np.zeros(self.mdp.n_states)

    def original_pairs(self, pairs: Array) -> Array:
        """A policy for `mdp` as one for the model that was given."""
        return pairs


class DiscountedEquations(Equations):
    """A constant added to V changes neither the policy nor the bounds. So V is kept centred on 0, where
    rounding is least, and corrections are found only up to a constant."""

    def __init__(self, mdp: KnownMDP, discount: float) -> None:
        self.mdp, self.discount = mdp, discount

    def backup(self, values: Array) -> Backup:
        return super().backup(values - (values.max() + values.min()) / 2)

    def enclose(self, backup: Backup, tolerance: float) -> Enclosure:
        """With Δ = TV - V, V* lies between TV + γ min(Δ) / (1 - γ) and TV + γ max(Δ) / (1 - γ) (MacQueen 1966)."""
        horizon = self.discount / (1 - self.discount)
        low, high = horizon * backup.low, horizon * backup.high
        values = backup.improved + (low + high) / 2
        floor = 2 * backup.rounding / (1 - self.discount) + ROUNDING * abs(high)
        values[np.abs(values) <= (high - low + floor) / 2] = 0  # so that a worthless state reads as 0
        return Enclosure(values, high - low + floor, floor)

    def correction(self, pairs: Array, residual: Array) -> Array:
        return solve_linear(self.mdp.follow(pairs), self.discount, residual - residual.mean())
