"""Levers that are held at one setting each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem, as_problem
from policysearch.core.text import exact_number, round_number
from policysearch.core.variables import Variable
from policysearch.core.visits import Visits, has_loose_limits
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.policies.fixed import how_to_hold_an_action
from policysearch.policies.lever_scale import LevelScale
from policysearch.problems.declared import declared_value


class Constant(ParametricPolicy):
    """θ is the settings themselves, whatever the state. For a whole-run program, those are its parameters.

    Args:
        theta: each lever's setting, with a category by its name. By default, the middle of its range.

    >>> ps.Constant(ps.Walleye(), {"rate": 0.07}).describe()
    ['rate = 0.07']
    """

    kind = "constant"

    def __init__(self, problem: Problem, theta: Mapping[str, Any] | None = None) -> None:
        self.space = require_levers(as_problem(problem), self.kind)
        middles = self.space.nearest((self.space.low + self.space.high) / 2)[:, 0].tolist()
        levers = {lever.name: lever for lever in self.space.levers}
        parameters = [
            Parameter(x.name, middle, x.low, x.high) for x, middle in zip(levers.values(), middles, strict=True)
        ]
        if isinstance(theta, Mapping):
            theta = dict(theta)
            for name in theta.keys() & levers.keys():
                theta[name] = declared_value(levers[name], theta[name], "policy.theta")
        super().__init__(problem, parameters, theta)
        self.wants_visits = bool(self.problem.variables)  # a program's runs are too dear for a pilot
        self._is_given = bool(theta)
        self._scales = _scales(self.space, [None] * len(levers))

    def act(self, states: Array, step: int = 0) -> Array:
        return self.theta[:, None].repeat(states.shape[-1], axis=1)

    def fitted_to(self, visits: Visits) -> Self:
        fitted = self.with_theta(self.theta if self._is_given else visits.best_action[:, 0])
        fitted._scales = _scales(self.space, visits.best_action[:, 0].tolist())
        return fitted

    def theta_at(self, point: Array) -> Array:
        """A continuous lever gets four digits, to be read easily."""
        settings = []
        for lever, scale, coordinate in zip(self.space.levers, self._scales, point.tolist(), strict=True):
            setting = scale.setting(coordinate)
            settings.append([setting if lever.discrete else round_number(setting, lever.high - lever.low)])
        return self.space.nearest(np.array(settings))[:, 0]

    def point(self) -> Array:
        return np.array([scale.coordinate(setting) for scale, setting in zip(self._scales, self.theta, strict=True)])

    def discrete_parameters(self) -> Mapping[int, Variable]:
        return {position: lever for position, lever in enumerate(self.space.levers) if not has_loose_limits(lever)}

    @property
    def named_theta(self) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for lever, value in zip(self.space.levers, self.theta.tolist(), strict=True):
            named[lever.name] = (
                lever.categories[int(value)] if lever.categories else int(value) if lever.whole else value
            )
        return named

    def switch_points(self) -> dict[str, float]:
        return {name: value for name, value in self.named_theta.items() if not isinstance(value, str)}

    def describe(self) -> list[str]:
        lines = []
        for name, value in self.named_theta.items():
            lines.append(f"{name} = {value if isinstance(value, str) else exact_number(value)}")
        return lines


def require_levers(problem: Problem, kind: str) -> Levers:
    if not isinstance(problem.actions, Levers):
        raise PolicySearchError(
            f"The policy {kind} sets levers, and {problem.name} has none; declare them, as problem.actions="
            f"{{rate: [0.0, 1.0]}}, or set policy to threshold or linear.{how_to_hold_an_action(problem)}"
        )
    return problem.actions


def _scales(space: Levers, best_settings: Sequence[float | None]) -> list[LevelScale]:
    """The ends of a discrete lever lie half a unit beyond its limits, so that each of its values has an equal share."""
    scales = []
    for lever, best in zip(space.levers, best_settings, strict=True):
        widened = replace(lever, low=lever.low - 0.5, high=lever.high + 0.5) if lever.discrete else lever
        scales.append(LevelScale.of(widened, best if has_loose_limits(lever) else None))
    return scales
