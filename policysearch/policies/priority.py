"""Scores for each site and treatment, from features that mean the same on a river or network of any size."""

from collections.abc import Mapping

import numpy as np

from policysearch.core.policy import Parameter
from policysearch.core.problem import Problem, as_problem
from policysearch.numerics.compute import Array
from policysearch.policies.site_features import site_features
from policysearch.policies.weighted import WeightedFeatures


class Priority(WeightedFeatures):
    """Treatments are taken in order of score, while it is positive and the limits allow."""

    kind = "priority"

    def __init__(self, problem: Problem, theta: Mapping[str, float] | None = None) -> None:
        self.view = site_features(as_problem(problem))
        parameters: list[Parameter] = []
        terms = []
        for group, (treatments, features) in self.view.groups.items():
            for feature in features:
                terms += [(t - 1, self.view.names.index(feature), len(parameters)) for t in treatments]
                name = f"{group}_{feature}"
                parameters.append(Parameter(name, *self.view.bases.get(name, ())))
        super().__init__(problem, parameters, theta)
        self.terms = np.array(terms)
        self.n_scores = int(self.terms[:, 0].max()) + 1

    def features(self, states: Array) -> Array:
        return self.view.compute(self.problem, states)
