"""`q_epsilon_greedy`: any two states of a group have max_a |Q*(i, a) - Q*(j, a)| ≤ ε (Abel et al. 2016)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from policysearch.abstraction.base import Grouping, loss_bound, precision
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.errors import NoAnswerError
from policysearch.numerics.compute import Array, kernel


@dataclass
class QEpsilonGreedy(Grouping):
    """ε is bisected. Each state joins the first group all of whose members are within ε."""

    name = "q_epsilon_greedy"

    def group(self, original: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        if (groups := greedy_groups(original, k)) is None:
            least = first_fit(original, np.inf, original.mdp.n_states).max() + 1
            raise NoAnswerError(
                f"{self.name} has no answer at k={k}: for each group to allow an action, it needs {least:,} groups; "
                f"set k={least}, or use abstraction=min_gap."
            )
        return groups, describe(original, groups)


def greedy_groups(original: SolvedModel, k: int) -> Array | None:
    low, high = 0.0, float(np.ptp(original.q_table)) or 1.0
    found, enough = first_fit(original, high, k), precision(high)
    while high - low >= enough:
        if (groups := first_fit(original, middle := (low + high) / 2, k)).min() >= 0:
            found, high = groups, middle
        else:
            low = middle
    return found if found.min() >= 0 else None


def describe(original: SolvedModel, groups: Array) -> dict[str, Any]:
    epsilon = diameter(original, groups)
    return {"epsilon": epsilon} | loss_bound(original, epsilon)


def diameter(original: SolvedModel, groups: Array) -> float:
    """The least ε that these groups satisfy."""
    grouped = pd.DataFrame(original.q_table, copy=False).groupby(groups)
    return float((grouped.max() - grouped.min()).to_numpy().max())


def first_fit(original: SolvedModel, epsilon: float, k: int, placed: Array | None = None) -> Array:
    """The group of each state, or -1. Unless some are `placed` already, it gives up at the first that fits nowhere."""
    groups = np.full(original.mdp.n_states, -1) if placed is None else placed.copy()
    _first_fit(original.q_table, original.allowed, epsilon, min(k, len(groups)), groups, placed is None)
    return groups


@kernel
def _first_fit(q: Array, allowed: Array, epsilon: float, k: int, groups: Array, hasty: bool) -> None:
    """A group is kept as the box around its members, and the actions that they all allow."""
    low, high = np.full((k, q.shape[1]), np.inf), np.full((k, q.shape[1]), -np.inf)
    common = np.ones(low.shape, np.bool_)
    for s in np.concatenate((np.flatnonzero(groups >= 0), np.flatnonzero(groups < 0))):
        for g in range(k):
            if groups[s] == g or (groups[s] < 0 and _fits(q[s], allowed[s], low[g], high[g], common[g], epsilon)):
                groups[s] = g
                for a in range(q.shape[1]):
                    low[g, a], high[g, a] = min(low[g, a], q[s, a]), max(high[g, a], q[s, a])
                    common[g, a] &= allowed[s, a]
                break
        if groups[s] < 0 and hasty:
            return


@kernel
def _fits(q: Array, allowed: Array, low: Array, high: Array, common: Array, epsilon: float) -> bool:
    shares = False
    for a in range(len(q)):
        if q[a] - low[a] > epsilon or high[a] - q[a] > epsilon:
            return False
        shares |= common[a] and allowed[a]
    return shares
