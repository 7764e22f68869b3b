"""A linear score for every action, over the problem's state variables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from policysearch.core.policy import Parameter
from policysearch.core.problem import Problem
from policysearch.core.text import exact_number
from policysearch.numerics.compute import Array
from policysearch.policies.variables import SelectedVariables, Selection
from policysearch.policies.weighted import WeightedFeatures


class Linear(WeightedFeatures):
    kind = "linear"

    def __init__(self, problem: Problem, variables: Selection = None, theta: Mapping[str, float] | None = None) -> None:
        self.readings = SelectedVariables(problem, variables)
        problem = self.readings.problem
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
        return self.readings.scaled(states)

    def describe(self) -> list[str]:
        numeric = [v for v in self.readings.variables if not v.categories]
        spans = [f"{v.name} from {exact_number(v.low)} to {exact_number(v.high)}" for v in numeric]
        spans = spans if len(spans) <= 4 else ["each from its least to its most"]
        scaling = f", with variables counted from -1 to 1 ({'; '.join(spans)})" if numeric else ""
        rule = (
            "the allowed action with the highest score"
            if self.problem.actions.exclusive
            else "allowed treatments in order of score, while that is positive"
        )
        return [f"take {rule}; a score adds up these weights{scaling}:", *super().describe()]

    def settings(self) -> dict[str, Any]:
        return {"variables": self.readings.ranges(), **super().settings()}
