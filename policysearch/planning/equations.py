"""The Bellman equations V = TV, where (TV)(s) = max_a r(s, a) + γ E[V(s')], and how far a V is from solving them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.mdp import KnownMDP
from policysearch.planning.linear_systems import solve_linear

EPSILON = float(np.finfo(float).eps)
ROUNDING = 8 * EPSILON  # of the largest value: the allowance for rounding in one backup
RELATIVE_TOLERANCE = 1e-10  # of the largest value: the most that floating point can be asked for


class Backup(NamedTuple):
    values: Array  # V
    q: Array
    improved: Array  # TV

    @classmethod
    def of(cls, mdp: KnownMDP, values: Array, discount: float) -> "Backup":
        q = mdp.q_values(values, discount)
        return cls(values, q, mdp.state_maxima(q))

    @property
    def span(self) -> float:
        """Of the change TV - V."""
        return float(np.ptp(self.improved - self.values))

    @property
    def rounding(self) -> float:
        return ROUNDING * float(max(np.abs(self.values).max(), np.abs(self.improved).max()))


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

    def greedy(self, backup: Backup) -> Array:
        """The best pairs. Of those that differ by rounding alone, the first."""
        return self.mdp.best_pairs(backup.q, backup.rounding)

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


class Discounted(Equations):
    """A constant added to V changes neither the policy nor the bounds. So V is kept centred on 0, where
    rounding is least, and corrections are found only up to a constant."""

    def __init__(self, mdp: KnownMDP, discount: float) -> None:
        self.mdp, self.discount = mdp, discount

    def backup(self, values: Array) -> Backup:
        return super().backup(values - (values.max() + values.min()) / 2)

    def enclose(self, backup: Backup, tolerance: float) -> Enclosure:
        """With Δ = TV - V, V* lies between TV + γ min(Δ) / (1 - γ) and TV + γ max(Δ) / (1 - γ) (MacQueen 1966)."""
        change, horizon = backup.improved - backup.values, self.discount / (1 - self.discount)
        low, high = horizon * float(change.min()), horizon * float(change.max())
        values = backup.improved + (low + high) / 2
        floor = 2 * backup.rounding / (1 - self.discount) + ROUNDING * abs(high)
        values[np.abs(values) <= (high - low + floor) / 2] = 0  # so that a worthless state reads as 0
        return Enclosure(values, high - low + floor, floor)

    def correction(self, pairs: Array, residual: Array) -> Array:
        return solve_linear(self.mdp.follow(pairs), self.discount, residual - residual.mean(), up_to_constant=True)
