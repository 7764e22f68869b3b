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

MOST_LISTED_RANGES = 4  # in a description


class Linear(WeightedFeatures):
    """Each option's score is a weighted sum of features, and the best allowed options are taken.

    The features are a constant called "base", each numeric variable scaled to run from -1 to 1, and a 0 or 1 for each
    category of the others. A site's treatment reads only that site's variables and the shared ones.

    Args:
        variables: those to read. By default, all.
        theta: weights from -1 to 1, named "option: feature". By default they are 0.

    >>> fire = ps.Fire().build()
    >>> policy = ps.Linear(fire, variables=["years_since_fire"], theta={"burn: years_since_fire": 1.0})
    >>> list(policy.named_theta)
    ['wait: base', 'wait: years_since_fire', 'burn: base', 'burn: years_since_fire']
    >>> policy.act(fire.states_from(np.array([[6, 6], [2, 10]]))).tolist()  # 2 and 10 years after a fire
    [0, 1]
    """

    kind = "linear"

    def __init__(self, problem: Problem, variables: Selection = None, theta: Mapping[str, float] | None = None) -> None:
        self.selected = SelectedVariables(problem, variables)
        problem = self.selected.problem
        feature_names, features_of = self._list_features()
        parameters: list[Parameter] = []
        terms = []
        for option, label in enumerate(problem.actions.options):
            features = [0]  # the base
            for variable in self.selected.seen_by(option):
                features += features_of[variable]
            for feature in features:
                terms.append((option, feature, len(parameters)))
                parameters.append(Parameter(f"{label}: {feature_names[feature]}"))
        super().__init__(problem, parameters, theta)
        self.terms = np.array(terms)
        self.n_scores = len(problem.actions.options)

    def _list_features(self) -> tuple[list[str], list[range]]:
        """The name of each row of `features`, and the rows that come from each variable."""
        names = ["base"]
        rows = []
        for variable in self.selected.variables:
            first = len(names)
            if variable.categories:
                names += [f"{variable.name} is {category}" for category in variable.categories]
            else:
                names.append(variable.name)
            rows.append(range(first, len(names)))
        return names, rows

    def features(self, states: Array) -> Array:
        return self.selected.scaled(states)

    def describe(self) -> list[str]:
        numeric = [variable for variable in self.selected.variables if not variable.categories]
        ranges = [f"{v.name} from {exact_number(v.low)} to {exact_number(v.high)}" for v in numeric]
        if len(ranges) > MOST_LISTED_RANGES:
            ranges = ["each from its least to its most"]
        scaling = f", with variables counted from -1 to 1 ({'; '.join(ranges)})" if numeric else ""
        if self.problem.actions.exclusive:
            rule = "the allowed action with the highest score"
        else:
            rule = "allowed treatments in order of score, while that is positive"
        return [f"take {rule}; a score adds up these weights{scaling}:", *super().describe()]

    def settings(self) -> dict[str, Any]:
        return {"variables": self.selected.ranges(), **super().settings()}
