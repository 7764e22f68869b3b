"""What a policy chooses, as something that an axis or a colour scale can show."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from policysearch.core.actions import ActionSpace
from policysearch.core.levers import Levers
from policysearch.core.variables import Variable
from policysearch.estimation.model import UNKNOWN
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.end_state import ENDED

# A hyphen after a letter or a digit, as in plan-2, is no minus sign.
NUMBER = re.compile(r"((?:(?<!\w)[-+])?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d*\.?\d+)(?:\.\d+)?(?:e[-+]?\d+)?)")
PLACEHOLDERS = (UNKNOWN, ENDED)  # the actions that an estimated model gains, which nobody can take


class Choice(NamedTuple):
    """A lever, or the choice among named actions. Each of its settings is a number.

    Attributes:
        variable: its name and limits.
        names: by setting, where the settings have names.
        ordered: whether a higher setting is more of something, so that a curve or a scale of shades suits it.
    """

    variable: Variable
    names: Mapping[float, str]
    ordered: bool

    @classmethod
    def of(cls, variable: Variable) -> "Choice":
        names = {float(code): category for code, category in enumerate(variable.categories)}
        return cls(variable, names, ordered=not names)

    @property
    def discrete(self) -> bool:
        return self.variable.whole or bool(self.names)


class Choices:
    """The choices in an action: one for each lever, or a single one for a list of actions."""

    def __init__(self, space: ActionSpace) -> None:
        self._numbers = None if isinstance(space, Levers) else action_numbers(space)
        if isinstance(space, Levers):
            self.each = [Choice.of(lever) for lever in space.levers]
        elif self._numbers is None:
            self.each = [Choice.of(Variable.categorical("action", space.options))]
        else:
            numbered = zip(self._numbers.tolist(), space.options, strict=True)
            names = {number: name for number, name in numbered if not np.isnan(number)}
            self.each = [Choice(Variable("action", min(names), max(names)), names, ordered=True)]

    def settings(self, actions: Array) -> Array:
        """A batch of actions as an array (choices, episodes). Among numbered actions, a placeholder is NaN."""
        return np.atleast_2d(actions if self._numbers is None else self._numbers[actions]).astype(float)


def action_numbers(space: ActionSpace) -> Array | None:
    """Where each named action stands on an axis: at its declared amount, or else at the number in its name.

    None if the actions have no such order.
    """
    real = [option for option, name in enumerate(space.options) if name not in PLACEHOLDERS]
    if space.amounts is None:
        found = numbers_in([space.options[option] for option in real])
    else:
        found = [space.amounts[option] for option in real]
    if len(real) < 2 or found is None or len(set(found)) < len(real):
        return None
    numbers = np.full(len(space.options), np.nan)
    numbers[real] = found
    return numbers


def numbers_in(names: Sequence[str]) -> list[float] | None:
    """The number in each name, if the names differ in nothing but that one number and a plural's s.

    >>> numbers_in(["1 crew", "2.5 crews"])
    [1.0, 2.5]
    >>> numbers_in(["burn 1", "thin 2"]) is None
    True
    """
    pieces = [NUMBER.split(name) for name in names]  # words and numbers in turn
    wordings = {tuple(re.sub(r"s\b", "", words) for words in parts[::2]) for parts in pieces}
    if len(wordings) != 1:
        return None
    columns = zip(*(parts[1::2] for parts in pieces), strict=True)
    varying = [column for column in columns if len(set(column)) > 1]
    if len(varying) != 1:
        return None
    try:
        numbers = [float(number.replace(",", "")) for number in varying[0]]
    except ValueError:  # such as 1.2.3
        return None
    return numbers if np.isfinite(numbers).all() else None
