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
    """Harvest whatever the stock x has above a level S, the escapement, which is the one parameter.

    The action is the allowed one whose amount is nearest to max(0, x - S). The amounts are those that the problem
    declares. If it declares none, they are the numbers in the actions' names, and `describe` does not call them a
    harvest.

    Args:
        variable: the stock. It may be left out where the problem has only one variable.
        theta: {"escapement": S}. By default, the middle of the stock's range.
        rounded: whether S is rounded to four digits.

    >>> fishery = ps.Fishery(grid_points=5, start=1.0).build()  # stocks and quotas of 0, 0.5, ..., 2
    >>> policy = ps.Escapement(fishery, theta={"escapement": 1.0})
    >>> policy.act(fishery.list_states()).tolist()
    [0, 0, 0, 1, 2]
    """

    kind = "escapement"

    def __init__(
        self,
        problem: Problem,
        variable: str | None = None,
        theta: Mapping[str, float] | None = None,
        rounded: bool = True,
    ) -> None:
        self.selected = SelectedVariables(problem, None if variable is None else [variable])
        self.rounded = rounded
        problem = self.selected.problem
        space = problem.actions
        self.amounts_declared = space.amounts is not None
        amounts = None
        if space.exclusive:
            amounts = space.amounts or _numbers_in(space.options)
        stock, *others = self.selected.variables
        if amounts is None or others or stock.categories or stock.low == stock.high:
            raise PolicySearchError(
                "The policy escapement needs actions that are amounts, and one numeric stock; give them with "
                "problem.action_amounts and policy.variable, or set policy to threshold or linear."
            )
        self.amounts = np.array(amounts)[:, None]
        self.stock = stock
        escapement = Parameter("escapement", initial=(stock.low + stock.high) / 2, low=stock.low, high=stock.high)
        super().__init__(problem, [escapement], theta)

    @property
    def level(self) -> float:
        """The escapement S."""
        level = float(self.theta[0])
        return round_number(level, self.stock.high - self.stock.low) if self.rounded else level

    def act(self, states: Array, step: int = 0) -> Array:
        excess = np.maximum(self.selected.read(states) - self.level, 0)
        return self.problem.menu(states).best(-np.abs(self.amounts - excess))

    def settings(self) -> dict[str, Any]:
        return {"variable": self.stock.name, "rounded": self.rounded, **super().settings()}

    def describe(self) -> list[str]:
        stock = self.stock.name
        level = exact_number(self.level)
        if self.amounts_declared:
            return [f"harvest down to a {stock} of {level}, by the allowed amount that comes nearest"]
        return [f"take the allowed action whose number is nearest to what {stock} has above {level}"]


def _numbers_in(names: Sequence[str]) -> list[float] | None:
    """The number in each name, where the names differ by that alone, such as "quota 0.25"."""
    numbers = []
    surroundings = set()
    for name in names:
        match = re.fullmatch(r"(\D*?)(-?\d+\.?\d*(?:e[+-]?\d+)?)(\D*)", name)
        if match is None:
            return None
        prefix, number, suffix = match.groups()
        numbers.append(float(number))
        surroundings.add((prefix, suffix))
    return numbers if len(surroundings) == 1 else None
