"""Harvest down to a level."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.core.text import exact_number, round_number
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.policies.variables import SelectedVariables


class Escapement(ParametricPolicy):
    """The allowed action whose amount comes nearest to the excess of `variable` over the escapement.

    The amounts are those that the problem declares. Where it has none, to choose this class is to say that they are
    the numbers in the actions' names, and its words say no more than that.
    """

    kind = "escapement"

    def __init__(
        self,
        problem: Problem,
        variable: str | None = None,
        theta: Mapping[str, float] | None = None,
        rounded: bool = True,
    ) -> None:
        """With `rounded`, the level has four digits."""
        self.readings, self.rounded = SelectedVariables(problem, None if variable is None else [variable]), rounded
        problem = self.readings.problem
        space = problem.actions
        self.declared = space.amounts is not None
        amounts = (space.amounts or _numbers_in(space.options)) if space.exclusive else None
        stock, *others = self.readings.variables
        if amounts is None or others or stock.categories or stock.low == stock.high:
            raise PolicySearchError(
                "The policy escapement needs actions that are amounts, and one numeric stock; give them with "
                "problem.action_amounts and policy.variable, or set policy to threshold or linear."
            )
        self.amounts = np.array(amounts)[:, None]
        super().__init__(problem, [Parameter("escapement", (stock.low + stock.high) / 2, stock.low, stock.high)], theta)

    @property
    def level(self) -> float:
        stock, level = self.readings.variables[0], float(self.theta[0])
        return round_number(level, stock.high - stock.low) if self.rounded else level

    def act(self, states: Array, step: int = 0) -> Array:
        excess = np.maximum(self.readings.read(states) - self.level, 0)
        return self.problem.menu(states).best(-np.abs(self.amounts - excess))

    def settings(self) -> dict[str, Any]:
        return {"variable": self.readings.variables[0].name, "rounded": self.rounded, **super().settings()}

    def describe(self) -> list[str]:
        stock, level = self.readings.variables[0].name, exact_number(self.level)
        if self.declared:
            return [f"harvest down to a {stock} of {level}, by the allowed amount that comes nearest"]
        return [f"take the allowed action whose number is nearest to what {stock} has above {level}"]


def _numbers_in(names: Sequence[str]) -> list[float] | None:
    """The number in each name, where the names differ by that alone, such as "quota 0.25"."""
    parts = [re.fullmatch(r"(\D*?)(-?\d+\.?\d*(?:e[+-]?\d+)?)(\D*)", name) for name in names]
    if len({part and (part[1], part[3]) for part in parts}) > 1 or not parts[0]:
        return None
    return [float(part[2]) for part in parts if part]
