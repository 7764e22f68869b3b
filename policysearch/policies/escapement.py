"""Harvest down to a level."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.core.text import exact_number, round_number
from policysearch.core.variables import describe_state
from policysearch.core.visits import Visits
from policysearch.errors import PolicySearchError, check_choice, check_numbers
from policysearch.numerics.compute import Array
from policysearch.policies.variables import SelectedVariables


class Escapement(ParametricPolicy):
    """Harvest whatever the stock x has above a level S, the escapement, which is the one parameter.

    The action is the allowed one whose amount is nearest to max(0, x - S). The amounts are those that the problem
    declares. If it declares none, they are the numbers in the actions' names, and `describe` does not call them a
    harvest. A lever is set to that amount itself, or to its share of x, and any other levers rest.

    Args:
        variable: the stock. It may be left out where the problem has only one variable.
        theta: {"escapement": S}. By default, the middle of the stock's range.
        rounded: whether S is rounded to four digits.
        lever: the one to set. It may be left out where there is only one.
        as_share: whether that lever is a share of the stock, and not an amount. It must be said if either is likely.
        limits: of S. By default, the stock's.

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
        lever: str | None = None,
        as_share: bool | None = None,
        limits: Sequence[float] | None = None,
    ) -> None:
        self.selected = SelectedVariables(problem, None if variable is None else [variable])
        self.rounded = rounded
        problem = self.selected.problem
        space = problem.actions
        self.amounts_declared = space.amounts is not None
        self.as_share = bool(as_share)
        self.lever_row = _lever_row(space, lever) if isinstance(space, Levers) else None
        amounts = None
        if space.exclusive:
            amounts = space.amounts or _numbers_in(space.options)
        stock, *others = self.selected.variables
        if others and (amounts is not None or self.lever_row is not None):
            raise PolicySearchError(f"The policy escapement reads one stock; name it, as policy.variable={stock.name}.")
        if (amounts is None and self.lever_row is None) or stock.categories or stock.low == stock.high:
            raise PolicySearchError(
                "The policy escapement needs actions that are amounts, and one numeric stock; give them with "
                "problem.action_amounts and policy.variable, or set policy to threshold or linear."
            )
        if self.lever_row is None and (lever is not None or as_share):
            raise PolicySearchError(f"{problem.name} has no levers; leave out policy.lever and policy.as_share.")
        if isinstance(space, Levers) and self.lever_row is not None and as_share is None:
            chosen = space.levers[self.lever_row]
            if chosen.high <= 1 and stock.high >= 10:
                raise PolicySearchError(
                    f"{chosen.name} goes only up to {chosen.high:g}, so it may be a share of {stock.name}; set "
                    "policy.as_share=true if it is, or false if it is an amount."
                )
        self.amounts = np.array(amounts or ())[:, None]
        self.stock = stock
        self.wants_visits = self.selected.are_loose and not theta and limits is None
        self.limits = check_numbers("policy.limits", limits or [stock.low, stock.high], 2)
        low, high = self.limits
        super().__init__(problem, [Parameter("escapement", initial=(low + high) / 2, low=low, high=high)], theta)

    def fitted_to(self, visits: Visits) -> Self:
        settings = self.settings()
        settings.update(theta=None, limits=self.selected.ranges_from(visits)[self.stock.name])
        return type(self)(self.problem, **settings)

    @property
    def level(self) -> float:
        """The escapement S."""
        level = float(self.theta[0])
        return round_number(level, self.limits[1] - self.limits[0]) if self.rounded else level

    def act(self, states: Array, step: int = 0) -> Array:
        (stock,) = self.selected.read(states)
        excess = np.maximum(stock - self.level, 0)
        space = self.problem.actions
        if not isinstance(space, Levers):
            return self.problem.menu(states).best(-np.abs(self.amounts - excess))
        settings = space.holding(space.resting)(states)
        settings[self.lever_row] = excess / np.where(stock > 0, stock, np.inf) if self.as_share else excess
        return space.nearest(settings)

    def settings(self) -> dict[str, Any]:
        settings = {"variable": self.stock.name, "rounded": self.rounded, "limits": self.limits}
        if isinstance(self.problem.actions, Levers):
            assert self.lever_row is not None
            settings |= {"lever": self.problem.actions.levers[self.lever_row].name, "as_share": self.as_share}
        return settings | super().settings()

    def switch_points(self) -> dict[str, float]:
        return {f"{self.stock.name} that is left": self.level}

    def describe(self) -> list[str]:
        stock = self.stock.name
        level = exact_number(self.level)
        if isinstance(space := self.problem.actions, Levers):
            lines = [describe_state([lever], rest) for lever, rest in zip(space.levers, space.resting, strict=True)]
            excess = (
                f"the share of {stock} that lies above {level}" if self.as_share else f"what {stock} has above {level}"
            )
            assert self.lever_row is not None
            lines[self.lever_row] = f"{space.levers[self.lever_row].name} = {excess}, as near as that lever goes"
            return lines
        if self.amounts_declared:
            return [f"harvest down to a {stock} of {level}, by the allowed amount that comes nearest"]
        return [f"take the allowed action whose number is nearest to what {stock} has above {level}"]


def _lever_row(space: Levers, name: str | None) -> int:
    numeric = [lever.name for lever in space.levers if not lever.categories]
    if name is None and len(numeric) != 1:
        raise PolicySearchError("The policy escapement sets one numeric lever; name it with policy.lever.")
    check_choice("numeric lever", name or numeric[0], numeric)
    return [lever.name for lever in space.levers].index(name or numeric[0])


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
