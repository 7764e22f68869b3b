"""`q_d` and `a_star_d`: states are grouped by the bins ceil(x / d) of their values."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from policysearch.abstraction.base import Grouping, loss_bound, precision
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.core.random import scramble
from policysearch.errors import NoAnswerError
from policysearch.numerics.compute import Array, kernel


class Binning(Grouping):
    """d is bisected on (0, max V*], and the last that gave at most k groups is kept."""

    @abstractmethod
    def signs(self, original: SolvedModel) -> tuple[Array, Array]:
        """The values (states, any) to bin, and a number for each state that a group must share."""

    def group(self, original: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        values, keys = self.signs(original)
        low, high, tried, found = 0.0, float(values.max()) or 1.0, [], None
        enough = precision(high)
        while high - low >= enough:
            tried.append(width := (low + high) / 2)
            if len(groups := bin_groups(values, keys, width, k)):
                found, high = groups, width
            else:
                low = width
        if found is None:
            least = min(bin_groups(values, keys, width, len(keys)).max() + 1 for width in tried)
            raise NoAnswerError(
                f"{self.name} has no answer at k={k}: {self.obstacle(original)}, and even its widest bins leave "
                f"{least:,} groups; set k={least}, or use abstraction=min_gap."
            )
        return found, {"d": high}

    @abstractmethod
    def obstacle(self, original: SolvedModel) -> str: ...


@dataclass
class QD(Binning):
    """States share the bin of Q*(s, a) for every action (Abel et al. 2018)."""

    name = "q_d"

    def signs(self, original: SolvedModel) -> tuple[Array, Array]:
        return original.q_table, np.zeros(original.mdp.n_states, np.int64)

    def group(self, original: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        groups, details = super().group(original, k, seed)
        return groups, details | loss_bound(original, details["d"])

    def obstacle(self, original: SolvedModel) -> str:
        return "it parts states " + (
            "by every action's value" if original.allowed.all() else "that allow other actions"
        )


@dataclass
class AStarD(Binning):
    """States share the optimal action and the bin of V*. No loss bound holds: see the tests for a counter-example."""

    name = "a_star_d"

    def signs(self, original: SolvedModel) -> tuple[Array, Array]:
        return original.q_table.max(axis=1, keepdims=True), original.columns[original.best]

    def obstacle(self, original: SolvedModel) -> str:
        return f"it parts the states of the {len(np.unique(original.columns[original.best])):,} optimal actions"


@kernel
def bin_groups(values: Array, keys: Array, width: float, most: int) -> Array:
    """The group of each state, by a hash table of first members; empty as soon as there are more than `most`."""
    groups, count = np.empty(len(keys), np.int32), 0
    firsts = np.full(2 * min(most, len(keys)) + 1, -1)
    for s in range(len(keys)):
        code = scramble(keys[s])
        for value in values[s]:
            code = scramble(code + np.uint64(np.ceil(value / width)))
        slot = np.int64(code % np.uint64(len(firsts)))
        while firsts[slot] >= 0 and not _alike(values, keys, width, s, firsts[slot]):
            slot = (slot + 1) % len(firsts)
        if firsts[slot] < 0:
            if count == most:
                return groups[:0]
            firsts[slot], groups[s] = s, count
            count += 1
        groups[s] = groups[firsts[slot]]
    return groups


@kernel
def _alike(values: Array, keys: Array, width: float, one: int, other: int) -> bool:
    for a in range(values.shape[1]):
        if np.ceil(values[one, a] / width) != np.ceil(values[other, a] / width):
            return False
    return keys[one] == keys[other]
