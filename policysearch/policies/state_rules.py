"""A decision tree over whole states."""

from typing import Any

import numpy as np

from policysearch.core.actions import action_labels
from policysearch.core.problem import Problem, require_listable
from policysearch.numerics.compute import Array
from policysearch.policies.action_list import ActionList, Listed
from policysearch.policies.tree_policy import TreePolicy


class StateRules(TreePolicy):
    """Each leaf is an action. At sites, that is any plan that some state allows.

    Args:
        actions: those that the leaves may take, for a tree that was grown on a grid over a continuous problem.
    """

    kind = "rules"

    def __init__(self, problem: Problem, tree: Any = None, actions: Listed | None = None) -> None:
        self.listed = ActionList(problem, actions) if actions else None
        if self.listed:
            self.codes = np.arange(len(self.listed.labels))
        elif problem.actions.exclusive:
            self.codes = np.arange(len(problem.actions.options))
        else:
            self.codes = require_listable(problem).pairs.action_codes
        self.variables = problem.variables
        self.options = self.listed.labels if self.listed else action_labels(problem.actions, self.codes).tolist()
        super().__init__(problem, tree)

    def read(self, states: Array) -> Array:
        return self.problem.observe(states)

    def decide(self, states: Array, picks: Array) -> Array:
        if self.listed:
            return self.listed.take(states, picks)
        return self.problem.actions.decode(self.codes[picks[0]])

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({"actions": self.listed.listed} if self.listed else {})

    def options_for(self, codes: Array) -> Array:
        return np.searchsorted(self.codes, codes)[None]
