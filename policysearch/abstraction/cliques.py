"""`q_epsilon_ilp`: the least ε at which k cliques cover the graph of states within ε of each other."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from policysearch.abstraction.base import Grouping, bisection_tolerance
from policysearch.abstraction.clique_cover import UndecidedError, clique_cover
from policysearch.abstraction.epsilon import diameter, epsilon_details, greedy_groups
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.errors import NoAnswerError, check_number
from policysearch.numerics.compute import Array


@dataclass
class QEpsilonILP(Grouping):
    """ε is bisected below the greedy method's. `proved` says whether every step was decided in time.

    Two of these three states are alike, so nothing is lost by merging them:

    >>> moves = {"stay": np.eye(3), "move": np.array([[0, 0, 1], [0, 0, 1], [1, 0, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 0, 1], discount=0.5)
    >>> found = ps.reduce(problem, k=2, abstraction=ps.QEpsilonILP())
    >>> found.groups.tolist(), found.details["proved"]
    ([0, 0, 1], True)
    """

    name = "q_epsilon_ilp"
    time_limit: float = 30.0  # seconds

    def __post_init__(self) -> None:
        check_number("abstraction.time_limit", self.time_limit, 0, above=True)

    def group(self, solved: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        deadline = time.monotonic() + self.time_limit
        span = float(np.ptp(solved.q_table)) or 1.0
        found = greedy_groups(solved, k)
        if found is None:
            with suppress(UndecidedError):
                found = clique_cover(solved, span, k, deadline)
        if found is None:
            raise NoAnswerError(
                f"{self.name} has no answer at k={k}: it found no {k:,} groups that each allow an action; raise k, "
                "or use abstraction=min_gap, which names the least k."
            )
        groups, proved = _bisect(solved, found, k, bisection_tolerance(span), deadline)
        details = epsilon_details(solved, groups) | {"proved": proved, "repeatable": proved}
        return pd.factorize(groups)[0], details


def _bisect(solved: SolvedModel, best: Array, k: int, tolerance: float, deadline: float) -> tuple[Array, bool]:
    """Improve on the groups `best`. Returns those with the least ε found, and whether no smaller ε exists."""
    low = 0.0
    high = diameter(solved, best)
    all_decided = True
    while high - low >= tolerance:
        now = time.monotonic()
        if now >= deadline:
            break
        middle = (low + high) / 2
        try:
            groups = clique_cover(solved, middle, k, deadline=now + (deadline - now) / 2)
        except UndecidedError:
            groups = None
            all_decided = False
        if groups is None:
            low = middle
        else:
            best = groups
            high = diameter(solved, groups)
    return best, all_decided and high - low < tolerance
