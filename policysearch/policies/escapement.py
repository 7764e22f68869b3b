"""Harvest down to a level."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError
from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.core.spaces import NamedActions, plain_number
from policysearch.policies.variables import Readings


class Escapement(ParametricPolicy):
    """The allowed action whose amount comes nearest to the excess of `variable` over the escapement."""

    kind = "escapement"

    def __init__(self, problem: Problem, variable: str | None = None, theta: Mapping[str, float] | None = None) -> None:
        self.readings = Readings(problem, None if variable is None else [variable])
        amounts = problem.actions.amounts() if isinstance(problem.actions, NamedActions) else None
        stock, *others = self.readings.variables
        if amounts is None or others or stock.categories or stock.low == stock.high:
            raise PolicySearchError(
                "The policy escapement needs actions that are amounts, such as 'quota 0.2', and one numeric stock; "
                "name that with policy.variable, or set policy to threshold or linear."
            )
        self.amounts = amounts[:, None]
        super().__init__(problem, [Parameter("escapement", (stock.low + stock.high) / 2, stock.low, stock.high)], theta)

    def act(self, states: Array, step: int = 0) -> Array:
        excess = np.maximum(self.readings.read(states) - self.theta[0], 0)
        return self.problem.menu(states).best(-np.abs(self.amounts - excess))

    def settings(self) -> dict[str, Any]:
        return {"variable": self.readings.variables[0].name, **super().settings()}

    def describe(self) -> list[str]:
        return [f"harvest down to a {self.readings.variables[0].name} of {plain_number(self.theta[0])}"]
