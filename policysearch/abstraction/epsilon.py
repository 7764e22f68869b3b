"""`q_epsilon_greedy`: any two states of a group have max_a |Q*(i, a) - Q*(j, a)| ≤ ε (Abel et al. 2016)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from policysearch.abstraction.base import Grouping, bisection_tolerance, loss_bound
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.errors import NoAnswerError
from policysearch.numerics.compute import Array, kernel


@dataclass
class QEpsilonGreedy(Grouping):
    """ε is bisected. Each state joins the first group all of whose members are within ε.

    Two of these three states are alike, so nothing is lost by merging them:

    >>> moves = {"stay": np.eye(3), "move": np.array([[0, 0, 1], [0, 0, 1], [1, 0, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 0, 1], discount=0.5)
    >>> found = ps.reduce(problem, k=2, abstraction=ps.QEpsilonGreedy())
    >>> found.groups.tolist(), found.gap
    ([0, 0, 1], 0.0)
    """

    name = "q_epsilon_greedy"

    def group(self, solved: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        groups = greedy_groups(solved, k)
        if groups is None:
            least = first_fit(solved, np.inf, solved.mdp.n_states).max() + 1
            raise NoAnswerError(
                f"{self.name} has no answer at k={k}: for each group to allow an action, it needs {least:,} groups; "
                f"set k={least}, or use abstraction=min_gap."
            )
        return groups, epsilon_details(solved, groups)


def greedy_groups(solved: SolvedModel, k: int) -> Array | None:
    """At most k groups, by first fit at the least ε that a bisection finds. None if no ε is large enough."""
    low = 0.0
    high = float(np.ptp(solved.q_table)) or 1.0
    tolerance = bisection_tolerance(high)
    found = first_fit(solved, high, k)
    while high - low >= tolerance:
        middle = (low + high) / 2
        groups = first_fit(solved, middle, k)
        if groups.min() >= 0:
            found = groups
            high = middle
        else:
            low = middle
    return found if found.min() >= 0 else None


def epsilon_details(solved: SolvedModel, groups: Array) -> dict[str, Any]:
    """The entries for result.json."""
    epsilon = diameter(solved, groups)
    return {"epsilon": epsilon} | loss_bound(solved, epsilon)


def diameter(solved: SolvedModel, groups: Array) -> float:
    """The least ε that these groups satisfy."""
    grouped = pd.DataFrame(solved.q_table, copy=False).groupby(groups)
    return float((grouped.max() - grouped.min()).to_numpy().max())


def first_fit(solved: SolvedModel, epsilon: float, k: int, placed: Array | None = None) -> Array:
    """The group of each state, or -1 for one that fits in none of the k.

    Args:
        placed: (states,) groups that are fixed already, and -1 for the other states. Without it, the search gives up
            at the first state that fits nowhere.
    """
    groups = np.full(solved.mdp.n_states, -1) if placed is None else placed.copy()
    stop_at_misfit = placed is None
    _first_fit(solved.q_table, solved.allowed, epsilon, min(k, len(groups)), groups, stop_at_misfit)
    return groups


@kernel
def _first_fit(q: Array, allowed: Array, epsilon: float, k: int, groups: Array, stop_at_misfit: bool) -> None:
    """Fill in `groups`. A group is kept as the box around its members' Q*, and the actions that they all allow."""
    low = np.full((k, q.shape[1]), np.inf)
    high = np.full((k, q.shape[1]), -np.inf)
    common = np.ones(low.shape, np.bool_)
    placed_first = np.concatenate((np.flatnonzero(groups >= 0), np.flatnonzero(groups < 0)))
    for s in placed_first:
        for g in range(k):
            if groups[s] == g or (groups[s] < 0 and _fits(q[s], allowed[s], low[g], high[g], common[g], epsilon)):
                groups[s] = g
                for a in range(q.shape[1]):
                    value = q[s, a]
                    low[g, a] = min(low[g, a], value)
                    high[g, a] = max(high[g, a], value)
                    common[g, a] &= allowed[s, a]
                break
        if groups[s] < 0 and stop_at_misfit:
            return


@kernel
def _fits(q: Array, allowed: Array, low: Array, high: Array, common: Array, epsilon: float) -> bool:
    """Whether a state is within ε of a group's whole box, and allows one of the group's actions."""
    shares_action = False
    for a in range(len(q)):
        if q[a] - low[a] > epsilon or high[a] - q[a] > epsilon:
            return False
        shares_action |= common[a] and allowed[a]
    return shares_action
