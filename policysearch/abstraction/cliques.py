"""`q_epsilon_ilp`: the least ε at which k cliques cover the graph of states within ε of each other."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from policysearch.abstraction.base import Grouping, precision
from policysearch.abstraction.epsilon import describe, diameter, first_fit, greedy_groups
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.errors import NoAnswerError, check_number
from policysearch.numerics.compute import Array

MOST_CORE, MOST_CONSTRAINTS = 3000, 500_000
INFEASIBLE = 2


class UndecidedError(Exception):
    """The program ran out of time, or grew too large."""


@dataclass
class QEpsilonILP(Grouping):
    """ε is bisected below the greedy method's. `proved` says whether every step was decided in time."""

    name = "q_epsilon_ilp"
    time_limit: float = 30.0  # seconds

    def __post_init__(self) -> None:
        check_number("abstraction.time_limit", self.time_limit, 0, above=True)

    def group(self, original: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        end, span = time.monotonic() + self.time_limit, float(np.ptp(original.q_table)) or 1.0
        if (found := greedy_groups(original, k)) is None:
            try:
                found = cover(original, span, k, end)
            except UndecidedError:
                found = None
        if found is None:
            raise NoAnswerError(
                f"{self.name} has no answer at k={k}: it found no {k:,} groups that each allow an action; raise k, "
                "or use abstraction=min_gap, which names the least k."
            )
        low, high, proved = 0.0, diameter(original, found), True
        while high - low >= precision(span) and (now := time.monotonic()) < end:
            middle = (low + high) / 2
            try:
                groups = cover(original, middle, k, now + (end - now) / 2)
            except UndecidedError:
                groups, proved = None, False
            if groups is None:
                low = middle
            else:
                found, high = groups, diameter(original, groups)
        proved = proved and high - low < precision(span)
        return pd.factorize(found)[0], describe(original, found) | {"proved": proved, "repeatable": proved}


def cover(original: SolvedModel, epsilon: float, k: int, end: float) -> Array | None:
    """At most k groups within ε, or None if there are none.

    Only a core of the states goes into the program. The others are fitted around its answer, and those
    that do not fit join the core.
    """
    core, placed = np.empty(0, int), np.full(original.mdp.n_states, -1)
    while (groups := first_fit(original, epsilon, k, placed)).min() < 0:
        misfits = np.flatnonzero(groups < 0)
        added = misfits[np.linspace(0, len(misfits) - 1, min(len(misfits), max(4, k, len(core) // 4))).astype(int)]
        founders = np.unique(groups, return_index=True)[1] if len(core) == 0 else core
        core = np.union1d(founders, added)
        if len(core) > MOST_CORE:
            raise UndecidedError
        if (colours := _cover_core(original.q_table[core], original.allowed[core], epsilon, k, end)) is None:
            return None
        placed[core] = colours
    return groups


def _cover_core(q: Array, allowed: Array, epsilon: float, k: int, end: float) -> Array | None:
    """x[i, g] puts state i in group g, and y[g, a] names an action that group g allows."""
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.spatial.distance import cdist

    apart = cdist(q, q, "chebyshev") > epsilon
    if len(loners := _mutually_apart(apart)) > k:
        return None
    count, actions = allowed.shape
    open_to = np.ones((count, k), bool)
    open_to[:, : len(loners)] = ~apart[:, loners]  # giving each its own group breaks the symmetry
    open_to[loners] = np.eye(len(loners), k, dtype=bool)
    places = np.arange(count * k).reshape(count, k)
    clashes, size = [], 0
    for group in range(k):
        members = np.flatnonzero(open_to[:, group])
        clashes.append(places[members[np.argwhere(np.triu(apart[np.ix_(members, members)]))], group])
        if (size := size + len(clashes[-1])) > MOST_CONSTRAINTS:
            raise UndecidedError
    clash = sparse.csr_array(
        (np.ones(2 * size), np.concatenate(clashes).ravel(), 2 * np.arange(size + 1)), (size, count * k)
    )
    one_group = sparse.kron(sparse.eye(count), np.ones((1, k)))
    blocks: list[list[Any]] = [[one_group], [clash]]
    lower, upper, largest = [np.ones(count), np.zeros(size)], [np.ones(count + size)], [open_to.ravel()]
    if not allowed.all(axis=0).any():
        blocks = [[one_group, None], [clash, None]]
        blocks.append([-sparse.eye(count * k), sparse.kron(sparse.csr_array(1.0 * allowed), sparse.eye(k))])
        blocks.append([None, sparse.kron(np.ones((1, actions)), sparse.eye(k))])
        lower.append(np.zeros(count * k + k))
        upper.append(np.ones(count * k + k))
        largest.append(np.ones(actions * k))
    if (seconds := end - time.monotonic()) <= 0:
        raise UndecidedError
    limits = LinearConstraint(sparse.block_array(blocks, format="csr"), np.concatenate(lower), np.concatenate(upper))
    tops = np.concatenate(largest, dtype=float)
    found = milp(0 * tops, integrality=1, bounds=Bounds(0, tops), constraints=limits, options={"time_limit": seconds})
    if found.x is None and found.status != INFEASIBLE:
        raise UndecidedError
    return None if found.x is None else found.x[: count * k].reshape(count, k).argmax(axis=1)


def _mutually_apart(apart: Array) -> list[int]:
    """Many states of which no two can share a group, chosen greedily."""
    chosen, left, degrees = [], np.ones(len(apart), bool), apart.sum(axis=1)
    while left.any():
        chosen.append(state := int(np.where(left, degrees, -1).argmax()))
        degrees -= apart[left & ~apart[state]].sum(axis=0)
        left &= apart[state]
    return chosen
