"""A linear score for every action, over the problem's state variables."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.policy import Parameter, Pullback
from policysearch.core.problem import Problem
from policysearch.core.text import exact_number
from policysearch.core.visits import Visits
from policysearch.numerics.compute import Array
from policysearch.policies.lever_scale import LeverRanges, LeverScale, useful_ranges
from policysearch.policies.variables import SelectedVariables, Selection
from policysearch.policies.weighted import WeightedFeatures

MOST_LISTED_RANGES = 4  # in a description
LEVER_BOUND = 3.0  # on the weights of a lever, whose whole range may be crossed within a part of a variable's


class Linear(WeightedFeatures):
    """Each option's score is a weighted sum of features, and the best allowed options are taken.

    The features are a constant called "base", each numeric variable scaled to run from -1 to 1, and a 0 or 1 for each
    category of the others. A site's treatment reads only that site's variables and the shared ones.

    Args:
        variables: those to read. By default, all.
        theta: weights from -1 to 1, or for levers from -3 to 3, named "option: feature". By default they are 0.
        levers: the settings that scores of -1 and 1 stand for. By default, each lever's limits.

    >>> fire = ps.Fire().build()
    >>> policy = ps.Linear(fire, variables=["years_since_fire"], theta={"burn: years_since_fire": 1.0})
    >>> list(policy.named_theta)
    ['wait: base', 'wait: years_since_fire', 'burn: base', 'burn: years_since_fire']
    >>> policy.act(fire.states_from(np.array([[6, 6], [2, 10]]))).tolist()  # 2 and 10 years after a fire
    [0, 1]
    """

    kind = "linear"

    def __init__(
        self,
        problem: Problem,
        variables: Selection = None,
        theta: Mapping[str, float] | None = None,
        levers: LeverRanges = None,
    ) -> None:
        self.selected = SelectedVariables(problem, variables)
        problem = self.selected.problem
        self.scale = LeverScale(problem, levers)
        self.temperature_scale = self.scale.temperature_scale
        self.wants_visits = not theta and not levers and (self.selected.are_loose or self.scale.has_levers)
        bound = LEVER_BOUND if self.scale.has_levers else 1.0
        feature_names, features_of = self._list_features()
        parameters: list[Parameter] = []
        terms = []
        for option, label in enumerate(problem.actions.options):
            features = [0]  # the base
            for variable in self.selected.seen_by(option):
                features += features_of[variable]
            for feature in features:
                terms.append((option, feature, len(parameters)))
                parameters.append(Parameter(f"{label}: {feature_names[feature]}", low=-bound, high=bound))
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

    def scores(self, states: Array) -> tuple[Array, Pullback]:
        return self.scale(*super().scores(states))

    def fitted_to(self, visits: Visits) -> Self:
        return type(self)(self.problem, self.selected.ranges_from(visits), levers=useful_ranges(self.problem, visits))

    def describe(self) -> list[str]:
        if isinstance(self.problem.actions, Levers):
            return self._describe_levers(self.problem.actions)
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

    def _describe_levers(self, space: Levers) -> list[str]:
        weights = self.theta.reshape(len(space.options), -1)
        lines = []
        for lever, options in zip(space.levers, space.option_rows, strict=True):
            if lever.categories:
                lines.append(f"{lever.name} is the one with the highest score:")
                for category, own in zip(lever.categories, weights[options], strict=True):
                    lines.append(f"  {category}: {self._formula(own, middle=0, unit=1)}")
            else:
                low, high = self.scale.ranges[lever.name]
                formula = self._formula(weights[options.start], middle=(low + high) / 2, unit=(high - low) / 2)
                limits = f"kept from {exact_number(lever.low)} to {exact_number(lever.high)}"
                lines.append(f"{lever.name} = {formula}, {limits}{' and rounded' if lever.whole else ''}")
        return lines

    def _formula(self, weights: Array, middle: float, unit: float) -> str:
        """middle + unit x an option's score, as a sum in the variables' own units."""
        names, features_of = self._list_features()
        constant = middle + unit * weights[0]
        terms = []
        for variable, features in zip(self.selected.variables, features_of, strict=True):
            if variable.categories:
                terms += [(unit * weights[feature], f"if {names[feature]}") for feature in features]
            else:
                slope = unit * weights[features[0]] / ((variable.high - variable.low) / 2 or 1)
                constant -= slope * (variable.high + variable.low) / 2
                terms.append((slope, f"x {variable.name}"))
        parts = [f"{'+' if weight > 0 else '-'} {abs(weight):.6g} {what}" for weight, what in terms if weight]
        return " ".join([f"{constant:z.6g}", *parts])

    def settings(self) -> dict[str, Any]:
        return {"variables": self.selected.ranges(), **self.scale.settings(), **super().settings()}
