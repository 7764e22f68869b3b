"""A linear score for every action, over the problem's state variables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.policy import Parameter
from policysearch.core.problem import Problem
from policysearch.policies.variables import Readings, Selection
from policysearch.policies.weighted import WeightedFeatures


class Linear(WeightedFeatures):
    """Numeric variables are scaled to run from -1 to 1. A categorical one has a weight for each category."""

    kind = "linear"

    def __init__(self, problem: Problem, variables: Selection = None, theta: Mapping[str, float] | None = None) -> None:
        self.readings = Readings(problem, variables)
        names, columns = ["base"], []
        for variable in self.readings.variables:
            own = [f"{variable.name} is {category}" for category in variable.categories] or [variable.name]
            columns.append(range(len(names), len(names) + len(own)))
            names += own
        parameters: list[Parameter] = []
        terms = []
        for option, label in enumerate(problem.actions.options):
            for feature in [0, *(f for i in self.readings.seen_by(option) for f in columns[i])]:
                terms.append((option, feature, len(parameters)))
                parameters.append(Parameter(f"{label}: {names[feature]}"))
        super().__init__(problem, parameters, theta)
        self.terms, self.n_scores = np.array(terms), len(problem.actions.options)

    def features(self, states: Array) -> Array:
        rows = [np.ones((1, states.shape[-1]))]
        for variable, values in zip(self.readings.variables, self.readings.read(states), strict=True):
            if variable.categories:
                rows.append(values == np.arange(len(variable.categories))[:, None])
            else:
                middle, radius = (variable.high + variable.low) / 2, (variable.high - variable.low) / 2
                rows.append((values[None] - middle) / (radius or 1))
        return np.concatenate(rows, dtype=np.float32)

    def settings(self) -> dict[str, Any]:
        return {"variables": self.readings.ranges(), **super().settings()}
