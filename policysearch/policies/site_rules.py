"""A decision tree that is asked about each site of a network."""

from typing import Any

import numpy as np

from policysearch.core.problem import Problem
from policysearch.core.sites import SiteProblem, require_sites
from policysearch.numerics.compute import Array
from policysearch.policies import trees
from policysearch.policies.tree_policy import TreePolicy

PRIORITIES = 5


class SiteRules(TreePolicy):
    """Each site gets a treatment and a priority. They are carried out in that order, and among equals in the problem's
    `site_order`, skipping any that the site or the limits do not allow."""

    kind = "site_rules"
    problem: SiteProblem

    def __init__(self, problem: Problem, tree: Any = None) -> None:
        problem = require_sites(problem, self.kind)
        self.readings = [reading for reading in problem.site_conditions() if reading.for_trees]
        self.variables = tuple(reading.variable for reading in self.readings)

        ranked = [(t, rank) for t in range(1, len(problem.treatments)) for rank in range(1, PRIORITIES + 1)]
        self.options = ["leave it", *(f"{problem.treatments[t]}, priority {rank}" for t, rank in ranked)]
        self.treatments, self.ranks = np.array([(0, PRIORITIES + 1), *ranked]).T  # of each option

        self.order, self.order_words = problem.site_order()
        self.tie_break = np.argsort(self.order[::-1])[:, None] / len(self.order)  # below 1, and highest for the first
        super().__init__(problem, tree)

    def read(self, states: Array) -> Array:
        shape = len(self.problem.sites), states.shape[-1]
        rows = [np.broadcast_to(reading.read(states), shape) for reading in self.readings]
        return np.array(rows).reshape(len(rows), -1)

    def decide(self, states: Array, picks: Array) -> Array:
        active = np.arange(1, len(self.problem.treatments))[:, None, None]
        scores = (self.treatments[picks] == active) * self._urgency(picks)
        return self.problem.menu(states).best(scores.astype(np.float32))

    def options_for(self, codes: Array) -> Array:
        """Each treatment at the middle priority."""
        middle = np.flatnonzero(self.ranks == (PRIORITIES + 1) // 2)
        return np.append(0, middle)[self.problem.actions.decode(codes)]

    def deciding_leaves(self, states: Array) -> Array:
        """That of the first site to be treated, or if there is none, that of the last in the order."""
        leaves, picks = self.picks(states)
        treated = self.decide(states, picks) > 0
        most_urgent = (treated * self._urgency(picks)).argmax(axis=0)
        site = np.where(treated.any(axis=0), most_urgent, self.order[-1])
        return leaves[site, np.arange(len(site))]

    def describe(self) -> list[str]:
        ranks = [self.ranks[option] for _, option in trees.leaves(self.tree)]
        lines = super().describe()
        return [
            f"for each {self.problem.sites.headings[0]}:",
            *(lines[i] for i in np.argsort(ranks, kind="stable")),
            f"treat by priority (1 first), then {self.order_words}, as far as the limits allow",
        ]

    def _urgency(self, picks: Array) -> Array:
        return PRIORITIES + 1 - self.ranks[picks] + self.tie_break
