"""A control rule for a long list of actions, such as Gymnasium's `Discrete(100)` quotas."""

from dataclasses import replace
from typing import Self

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.policy import Pullback
from policysearch.core.problem import Problem
from policysearch.core.variables import Variable
from policysearch.core.visits import Visits
from policysearch.numerics.compute import Array
from policysearch.policies.control_rule.rule import ControlRule

SHARPNESS = 5.0  # by which the actions' scores fall with the square of their distance from the rule's


class NumberedRule(ControlRule):
    """The rule sets a position in the list, and the allowed action nearest to that is taken."""

    kind = "numbered_rule"

    def _levers_of(self, problem: Problem) -> Levers:
        return Levers((Variable("position", 0, len(problem.actions.options) - 1, whole=True),))

    def _settings(self, states: Array, thetas: Array, owners: Array) -> Array:
        positions = np.arange(len(self.problem.actions.options))[:, None]
        return self.problem.menu(states).best(-np.abs(positions - super()._settings(states, thetas, owners)))

    def scores(self, states: Array) -> tuple[Array, Pullback]:
        wanted, pullback = super().scores(states)
        distances = np.linspace(-1, 1, len(self.problem.actions.options))[:, None] - wanted

        def through_distances(gradient: Array) -> Array:
            return pullback((2 * SHARPNESS * distances * gradient).sum(axis=0, keepdims=True))

        return -SHARPNESS * distances**2, through_distances

    def fitted_to(self, visits: Visits) -> Self:
        return super().fitted_to(replace(visits, best_action=visits.best_action[None].astype(float)))

    def describe(self) -> list[str]:
        first, *_ = self.problem.actions.options
        return [
            f"take the allowed action nearest to this position in the list, where {first} is 0:",
            *super().describe(),
        ]
