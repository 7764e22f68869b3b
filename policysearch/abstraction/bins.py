"""`q_d` and `a_star_d`: states are grouped by the bins ceil(x / d) of their values."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from policysearch.abstraction.base import Grouping, bisection_tolerance, loss_bound
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.core.random import scramble
from policysearch.errors import NoAnswerError
from policysearch.numerics.compute import Array, kernel


class Binning(Grouping):
    """The bins' width d is bisected on (0, max V*], and the last that gave at most k groups is kept."""

    @abstractmethod
    def features(self, solved: SolvedModel) -> tuple[Array, Array]:
        """The values (states, any) to bin, and an integer key (states,) that a group's members must share."""

    @abstractmethod
    def obstacle(self, solved: SolvedModel) -> str:
        """Why there can be no fewer groups, for the error message."""

    def group(self, solved: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        values, keys = self.features(solved)
        low = 0.0
        high = float(values.max()) or 1.0
        tolerance = bisection_tolerance(high)
        tried = []
        found = None
        while high - low >= tolerance:
            width = (low + high) / 2
            tried.append(width)
            groups = bin_groups(values, keys, width, k)
            if len(groups):
                found = groups
                high = width
            else:
                low = width
        if found is None:
            least = min(bin_groups(values, keys, width, len(keys)).max() + 1 for width in tried)
            raise NoAnswerError(
                f"{self.name} has no answer at k={k}: {self.obstacle(solved)}, and even its widest bins leave "
                f"{least:,} groups; set k={least}, or use abstraction=min_gap."
            )
        return found, {"d": high}


@dataclass
class QD(Binning):
    """States share the bin of Q*(s, a) for every action (Abel et al. 2018).

    Two of these three states are alike, so nothing is lost by merging them:

    >>> moves = {"stay": np.eye(3), "move": np.array([[0, 0, 1], [0, 0, 1], [1, 0, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 0, 1], discount=0.5)
    >>> found = ps.reduce(problem, k=2, abstraction=ps.QD())
    >>> found.groups.tolist(), found.gap
    ([0, 0, 1], 0.0)
    """

    name = "q_d"

    def features(self, solved: SolvedModel) -> tuple[Array, Array]:
        return solved.q_table, np.zeros(solved.mdp.n_states, np.int64)

    def group(self, solved: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        groups, details = super().group(solved, k, seed)
        return groups, details | loss_bound(solved, details["d"])

    def obstacle(self, solved: SolvedModel) -> str:
        if solved.allowed.all():
            return "it parts states by every action's value"
        return "it parts states that allow other actions"


@dataclass
class AStarD(Binning):
    """States share the optimal action and the bin of V*. No loss bound holds: see the tests for a counter-example.

    Two of these three states are alike, so nothing is lost by merging them:

    >>> moves = {"stay": np.eye(3), "move": np.array([[0, 0, 1], [0, 0, 1], [1, 0, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 0, 1], discount=0.5)
    >>> found = ps.reduce(problem, k=2, abstraction=ps.AStarD())
    >>> found.groups.tolist(), found.gap
    ([0, 0, 1], 0.0)
    """

    name = "a_star_d"

    def features(self, solved: SolvedModel) -> tuple[Array, Array]:
        optimal_values = solved.q_table.max(axis=1, keepdims=True)
        optimal_actions = solved.columns[solved.best]
        return optimal_values, optimal_actions

    def obstacle(self, solved: SolvedModel) -> str:
        n_optimal = len(np.unique(solved.columns[solved.best]))
        return f"it parts the states of the {n_optimal:,} optimal actions"


@kernel
def bin_groups(values: Array, keys: Array, width: float, most: int) -> Array:
    """The group of each state, or an empty array as soon as there are more than `most` groups.

    States share a group if they have the same key, and their rows of `values` fall in the same bins. Groups are
    looked up in a hash table of their first members, with linear probing.
    """
    groups = np.empty(len(keys), np.int32)
    n_groups = 0
    first_members = np.full(2 * min(most, len(keys)) + 1, -1)
    for s in range(len(keys)):
        code = scramble(keys[s])
        for value in values[s]:
            code = scramble(code + np.uint64(np.ceil(value / width)))
        slot = np.int64(code % np.uint64(len(first_members)))
        while first_members[slot] >= 0 and not _same_bins(values, keys, width, s, first_members[slot]):
            slot = (slot + 1) % len(first_members)
        if first_members[slot] < 0:
            if n_groups == most:
                return groups[:0]
            first_members[slot] = s
            groups[s] = n_groups
            n_groups += 1
        groups[s] = groups[first_members[slot]]
    return groups


@kernel
def _same_bins(values: Array, keys: Array, width: float, one: int, other: int) -> bool:
    for a in range(values.shape[1]):
        if np.ceil(values[one, a] / width) != np.ceil(values[other, a] / width):
            return False
    return keys[one] == keys[other]
