"""The optimality equations of the average reward, g + h = Th, where each closed class of states has one gain g."""

import math

import numpy as np

from policysearch.core.mdp import KnownMDP
from policysearch.core.objective import NEARLY_UNDISCOUNTED
from policysearch.errors import NotConvergedError
from policysearch.numerics.compute import Array
from policysearch.planning.equations import Backup, Equations, ValueBounds
from policysearch.planning.linear_systems import solve_linear

RELAXATION = 0.8  # the share of a backup that value iteration takes; with all of it, a cycle would never settle
FIRST_LEAK = 1e-2
LEAST_LEAK = 1e-10
ACCURACY = 1e-6  # of a policy's evaluation. With less, errors in states that are nearly closed can grow without end
PATIENCE = 8  # evaluations at the least leak that may pass without halving the bound


class StalledError(NotConvergedError):
    """The states do not share one gain, or they mix too slowly for floating point to show it."""


class GainEquations(Equations):
    """Their values h are relative: only differences within a class mean anything. The bounds are on the gain.

    Args:
        first_states: of each class, in order. No pair may leave its class. By default all states are one.
        least_leak: about the rarest move between states that it works to resolve; see `correction`.

    Attributes:
        classes: (states,) the number of each state's class.
        discount: only damps the sweeps of modified policy iteration, so that they settle on a cycle too.
    """

    discount = NEARLY_UNDISCOUNTED

    def __init__(self, mdp: KnownMDP, first_states: Array | None = None, least_leak: float = LEAST_LEAK) -> None:
        self.mdp = mdp
        self._first_states = np.zeros(1, int) if first_states is None else first_states
        sizes = np.diff(self._first_states, append=mdp.n_states)
        self.classes = np.arange(len(sizes)).repeat(sizes)
        self._scale = float(np.abs(mdp.state_maxima(mdp.rewards)).max())
        self._leak = FIRST_LEAK
        self._least_leak = least_leak
        self._leaked = 0.0  # how much of its residual the last evaluation left, because of the leak
        self._least_span = math.inf
        self._stalls = 0

    def _midrange(self, values: Array) -> tuple[Array, float]:
        """For each state the middle of its class's values, and the widest range of any class."""
        low = np.minimum.reduceat(values, self._first_states)
        high = np.maximum.reduceat(values, self._first_states)
        return ((low + high) / 2)[self.classes], float((high - low).max())

    def backup(self, values: Array) -> Backup:
        centres, _ = self._midrange(values)
        return Backup.of(self.mdp, values - centres, 1.0)

    def bounds(self, backup: Backup, tolerance: float) -> ValueBounds:
        """Whatever h is, a class's gain lies between the least and the greatest of its Th - h (Odoni 1969)."""
        gains, span = self._midrange(backup.residual)
        rounding_floor = 2 * backup.rounding
        error_bound = span + rounding_floor
        gains[np.abs(gains) <= span / 2] = 0  # so that a worthless class reads as 0
        return ValueBounds(gains, error_bound, rounding_floor, self._scale)

    def iterated(self, backup: Backup) -> Array:
        return backup.values + RELAXATION * backup.residual

    def correction(self, pairs: Array, residual: Array) -> Array:
        """I - P is singular, so the chain gets a small leak: a discount just below 1, on the residual alone.

        That serves any policy, also one that cycles or splits its class. It leaves a residual of leak x P x, so the
        leak shrinks whenever that is most of what is left.
        """
        centres, span = self._midrange(residual)
        if self._leaked > span / 2:
            self._leak = max(self._leak / 10, self._least_leak)
        self._check_progress(span)
        change = solve_linear(self.mdp.follow(pairs), 1 - self._leak, residual - centres, ACCURACY)
        centres, change_span = self._midrange(change)
        self._leaked = self._leak * change_span
        return change - centres

    def _check_progress(self, span: float) -> None:
        if span < self._least_span / 2:
            self._least_span = span
            self._stalls = 0
        elif self._leak == self._least_leak and self._leaked > span / 2:
            self._stalls += 1
        if self._stalls > PATIENCE or not math.isfinite(span):
            raise StalledError(
                f"Some states take so long to reach the others that the long run is known only to within {span:.3g}; "
                "raise solver.tolerance, or use a discount or a horizon."
            )
