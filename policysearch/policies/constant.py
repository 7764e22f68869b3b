"""Levers that are held at one setting each."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem, as_problem
from policysearch.core.text import exact_number, round_number
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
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

    def act(self, states: Array, step: int = 0) -> Array:
        return self.theta[:, None].repeat(states.shape[-1], axis=1)

    def theta_at(self, point: Array) -> Array:
        """Each value of a discrete lever has an equal share of the cube. Others have four digits, to be read easily."""
        low, high = self.bounds
        discrete = self.space.discrete[:, 0]
        values = low - discrete / 2 + point * (high - low + discrete)
        rounded = [
            round_number(value, width) for value, width in zip(values.tolist(), (high - low).tolist(), strict=True)
        ]
        return self.space.nearest(np.where(discrete, values, rounded)[:, None])[:, 0]

    def point(self) -> Array:
        low, high = self.bounds
        discrete = self.space.discrete[:, 0]
        widths = high - low + discrete
        return (self.theta - low + discrete / 2) / np.where(widths > 0, widths, 1)

    @property
    def named_theta(self) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for lever, value in zip(self.space.levers, self.theta.tolist(), strict=True):
            named[lever.name] = (
                lever.categories[int(value)] if lever.categories else int(value) if lever.whole else value
            )
        return named

    def describe(self) -> list[str]:
        lines = []
        for name, value in self.named_theta.items():
            lines.append(f"{name} = {value if isinstance(value, str) else exact_number(value)}")
        return lines


def require_levers(problem: Problem, kind: str) -> Levers:
    if not isinstance(problem.actions, Levers):
        raise PolicySearchError(
            f"The policy {kind} sets levers, and {problem.name} has none; declare them, as problem.actions="
            "{rate: [0.0, 1.0]}, or set policy to threshold or linear."
        )
    return problem.actions
