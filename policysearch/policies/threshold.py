"""A list of rules, each of which takes an action when the state variables pass their thresholds."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError, check_choice
from policysearch.core.menus import ActionMenu
from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.core.spaces import NamedActions, Variable, plain_number
from policysearch.policies.variables import Readings, Selection

OVERSHOOT = 1.1  # a threshold can lie this far across its variable's range, so a rule can be switched off


class Threshold(ParametricPolicy):
    """One rule per action, tried from the last action to the first; if none applies, `otherwise`.

    A rule has one parameter per variable. At 0 it sets no condition. As it rises, a lower limit moves up
    through the variable's range; as it falls, an upper limit moves down.
    """

    kind = "threshold"

    def __init__(
        self,
        problem: Problem,
        variables: Selection = None,
        otherwise: str | None = None,
        theta: Mapping[str, float] | None = None,
    ) -> None:
        self.readings, self.options = Readings(problem, variables), problem.actions.options
        self.otherwise = _fallback(problem, otherwise)
        self.tests = [
            (option, i)
            for option, label in enumerate(self.options)
            if label != self.otherwise
            for i in self.readings.seen_by(option)
        ]
        names = [f"{self.options[option]}: {self.readings.variables[i].name}" for option, i in self.tests]
        super().__init__(problem, [Parameter(name) for name in names], theta)

    def _conditions(self) -> Iterator[tuple[int, int, bool, float]]:
        """Each condition's option and variable, whether its limit is a lower one, and the limit."""
        for (option, i), theta in zip(self.tests, self.theta, strict=True):
            variable = self.readings.variables[i]
            shift = theta * OVERSHOOT * (variable.high - variable.low)
            if shift:
                limit = (variable.low if theta > 0 else variable.high) + shift
                yield option, i, theta > 0, limit

    def act(self, states: Array, step: int = 0) -> Array:
        values = self.readings.read(states)
        applies = np.ones((len(self.options), states.shape[-1]), bool)
        for option, i, lower, limit in self._conditions():
            applies[option] &= values[i] >= limit if lower else values[i] <= limit
        ranks = np.arange(2, len(self.options) + 2, dtype=np.float32)[:, None]
        scores = applies * ranks - 1
        if self.otherwise is not None:
            scores[self.options.index(self.otherwise)] = 0
        return self.problem.menu(states).best(scores)

    def settings(self) -> dict[str, Any]:
        return {"variables": self.readings.ranges(), "otherwise": self.otherwise, **super().settings()}

    def describe(self) -> list[str]:
        rules: dict[str, list[str]] = {label: [] for label in self.options[::-1] if label != self.otherwise}
        unused = set()
        for option, i, lower, limit in self._conditions():
            variable = self.readings.variables[i]
            rules[self.options[option]].append(_condition(variable, lower, limit))
            if not variable.low <= limit <= variable.high:
                unused.add(self.options[option])
        lines = [
            f"{label}, where allowed" + (f", if {' and '.join(conditions)}" if conditions else "")
            for label, conditions in rules.items()
            if label not in unused
        ]
        return [*lines, f"otherwise {self.otherwise or 'leave the site alone'}"]


def _condition(variable: Variable, lower: bool, limit: float) -> str:
    if variable.categories:
        kept = [name for code, name in enumerate(variable.categories) if (code >= limit if lower else code <= limit)]
        return f"{variable.name} is {' or '.join(kept)}"
    return f"{variable.name} {'>=' if lower else '<='} {plain_number(limit)}"


def _fallback(problem: Problem, otherwise: str | None) -> str | None:
    """The action to take when no rule applies: by default the first of those most often allowed."""
    if not isinstance(problem.actions, NamedActions):
        if otherwise is not None:
            raise PolicySearchError("A site with no rule that applies is left alone; remove policy.otherwise.")
        return None
    if otherwise is not None:
        check_choice("action", str(otherwise), problem.actions.names)
        return str(otherwise)
    menu = problem.menu(problem.typical_states(Draws.for_episodes(0, Stream.MONITORING, range(1024))))
    assert isinstance(menu, ActionMenu)
    return problem.actions.names[int(menu.allowed.sum(axis=1).argmax())]
