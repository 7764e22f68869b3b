"""A score for each site and treatment, from features that mean the same on a network of any size."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from policysearch.core.policy import Parameter
from policysearch.core.problem import Problem, as_problem
from policysearch.core.sites import require_sites
from policysearch.numerics.compute import Array
from policysearch.policies.site_features import SelectedFeatures
from policysearch.policies.weighted import WeightedFeatures


class Priority(WeightedFeatures):
    """The score of treatment t at site i is Σ θ_k φ_k(i), over the weights k that count for t, where φ_k is the feature
    of weight k. Treatments are taken in order of score, while it is positive and the limits allow.

    Args:
        theta: weights by name. The others keep the problem's starting values.
        features: those to use; by default all.

    >>> policy = Priority(ps.Tamarisk(), theta={"clear_height": 0.5}, features=["height"])
    >>> policy.named_theta
    {'clear_base': 1.0, 'clear_height': 0.5, 'restore_base': 0.0, 'plant_base': -0.5}
    """

    kind = "priority"

    def __init__(
        self, problem: Problem, theta: Mapping[str, float] | None = None, features: Sequence[str] | None = None
    ) -> None:
        problem = require_sites(as_problem(problem), self.kind)
        self.selected = SelectedFeatures(problem, features)
        parameters: list[Parameter] = []
        terms = []
        for name, weight in self.selected.offered.weights.items():
            if weight.feature in self.selected.names:
                row = self.selected.names.index(weight.feature)
                terms += [(treatment - 1, row, len(parameters)) for treatment in weight.treatments]
                parameters.append(Parameter(name, weight.initial, weight.low, weight.high))
        super().__init__(problem, parameters, theta)
        self.terms = np.array(terms)
        self.n_scores = len(problem.treatments) - 1

    def features(self, states: Array) -> Array:
        return self.selected.compute(states)

    def describe(self) -> list[str]:
        if not self.selected.offered.generic:
            return super().describe()
        rule = "treat in order of score, while that is positive and the limits allow; a score adds up these weights,"
        scale = "with each variable from -1 at its least to 1 at its most, and other features 0 at an average site:"
        return [rule, scale, *self._weight_table()]

    def _weight_table(self) -> list[str]:
        """A column for each treatment, and a row for each feature that has weights."""
        decimals = self.decimals()
        treatments = require_sites(self.problem, self.kind).treatments[1:]
        weights = np.zeros((len(self.selected.names), len(treatments)))
        for treatment, feature, parameter in self.terms:
            weights[feature, treatment] += self.theta[parameter]
        widths = [max(len(name), decimals + 3) for name in treatments]
        lines = ["  ".join(name.rjust(width) for name, width in zip(treatments, widths, strict=True))]
        for feature in np.unique(self.terms[:, 1]):
            cells = [f"{weight:+{width}.{decimals}f}" for weight, width in zip(weights[feature], widths, strict=True)]
            lines.append("  ".join([*cells, self.selected.names[feature]]))
        return lines

    def settings(self) -> dict[str, Any]:
        return {"features": list(self.selected.names), **super().settings()}
