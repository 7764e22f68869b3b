"""A decision tree over whole states."""

from typing import Any

import numpy as np

from policysearch.core.actions import action_labels
from policysearch.core.problem import Problem, require_listable
from policysearch.numerics.compute import Array
from policysearch.policies.tree_policy import TreePolicy


class StateRules(TreePolicy):
    """Each leaf is an action. At sites, that is any plan that some state allows."""

    kind = "rules"

    def __init__(self, problem: Problem, tree: Any = None) -> None:
        if problem.actions.exclusive:
            self.codes = np.arange(len(problem.actions.options))
        else:
            self.codes = require_listable(problem).pairs.action_codes
        self.variables = problem.variables
        self.options = action_labels(problem.actions, self.codes).tolist()
        super().__init__(problem, tree)

    def read(self, states: Array) -> Array:
        return self.problem.observe(states)

    def decide(self, states: Array, picks: Array) -> Array:
        return self.problem.actions.decode(self.codes[picks[0]])

    def options_for(self, codes: Array) -> Array:
        return np.searchsorted(self.codes, codes)[None]
