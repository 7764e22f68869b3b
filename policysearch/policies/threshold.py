"""A list of rules, each of which takes an action when the state variables pass their thresholds."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError, check_choice
from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.core.spaces import NamedActions, Variable, plain_number
from policysearch.policies.variables import Readings, Selection
from policysearch.problems.tabular import TabularProblem

FREE = 0.1  # a parameter within ± this sets no condition
OFF = 0.9  # a rule whose parameters all lie beyond ± this never applies


class Test(NamedTuple):
    """One variable in one option's rule, with the range that its threshold moves through."""

    option: int
    variable: int
    low: float
    high: float


class Threshold(ParametricPolicy):
    """One rule per action, tried from the last action to the first; if none applies, `otherwise`.

    A rule has a parameter for each variable that varies where its action is allowed. Near 0 it sets no
    condition. As it rises, a lower limit moves up through that range; as it falls, an upper limit moves
    down. The share that passes shrinks as (1 - |θ|)², which gives the search room for rules about extremes.
    """

    kind = "threshold"

    def __init__(
        self,
        problem: Problem,
        variables: Selection = None,
        otherwise: str | None = None,
        theta: Mapping[str, float] | None = None,
        ranges: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        """`ranges` is for saved policies, which keep their thresholds on a problem whose ranges differ."""
        self.readings, self.options = Readings(problem, variables), problem.actions.options
        self.otherwise = _fallback(problem, otherwise)
        self.tests: dict[str, Test] = {}
        for option, label in enumerate(self.options):
            for i in self.readings.seen_by(option) if label != self.otherwise else ():
                name = f"{label}: {self.readings.variables[i].name}"
                low, high = self._range(option, i) if ranges is None else ranges.get(name, (0, 0))
                if low < high:
                    self.tests[name] = Test(option, i, float(low), float(high))
        if ranges is None:  # an action that is allowed in one state alone still needs a way to be switched off
            ruled = {test.option for test in self.tests.values()}
            for option, label in enumerate(self.options):
                if label != self.otherwise and option not in ruled and (seen := self.readings.seen_by(option)):
                    variable = self.readings.variables[seen[0]]
                    self.tests[f"{label}: {variable.name}"] = Test(option, seen[0], variable.low, variable.high)
        super().__init__(problem, [Parameter(name) for name in self.tests], theta)

    def _range(self, option: int, i: int) -> tuple[float, float]:
        problem, variable = self.readings.problem, self.readings.variables[i]
        if isinstance(problem, TabularProblem) and problem.allowed[option].any():
            values = problem.values[self.readings.rows[i], problem.allowed[option]]
            return values.min(), values.max()
        return variable.low, variable.high

    def _conditions(self) -> Iterator[tuple[Test, bool, float]]:
        """Each condition's test, whether its limit is a lower one, and the limit."""
        for test, theta in zip(self.tests.values(), self.theta.tolist(), strict=True):
            if abs(theta) > FREE:
                passing = ((1 - abs(theta)) / (1 - FREE)) ** 2 * (test.high - test.low)
                yield test, theta > 0, test.high - passing if theta > 0 else test.low + passing

    def _switched_off(self) -> set[int]:
        options = np.array([test.option for test in self.tests.values()], int)
        return set(options.tolist()) - set(options[np.abs(self.theta) <= OFF].tolist())

    def act(self, states: Array, step: int = 0) -> Array:
        values = self.readings.read(states)
        applies = np.ones((len(self.options), states.shape[-1]), bool)
        applies[list(self._switched_off())] = False
        for test, lower, limit in self._conditions():
            applies[test.option] &= values[test.variable] >= limit if lower else values[test.variable] <= limit
        ranks = np.arange(2, len(self.options) + 2, dtype=np.float32)[:, None]
        scores = applies * ranks - 1
        if self.otherwise is not None:
            scores[self.options.index(self.otherwise)] = 0
        return self.problem.menu(states).best(scores)

    def settings(self) -> dict[str, Any]:
        return {
            "variables": [variable.name for variable in self.readings.variables],
            "otherwise": self.otherwise,
            "ranges": {name: [float(test.low), float(test.high)] for name, test in self.tests.items()},
            **super().settings(),
        }

    def _first_passing(self, test: Test, lower: bool, limit: float) -> float:
        """The limit as a value that the variable can take, so that a rule does not speak of 799.6 wolves."""
        if self.readings.variables[test.variable].whole:
            return math.ceil(limit) if lower else math.floor(limit)
        if not isinstance(self.problem, TabularProblem):
            return limit
        values = self.problem.values[self.readings.rows[test.variable]]
        passing = values[values >= limit if lower else values <= limit]
        return float(passing[np.abs(passing - limit).argmin()]) if len(passing) else limit

    def describe(self) -> list[str]:
        conditions: list[list[str]] = [[] for _ in self.options]
        for test, lower, limit in self._conditions():
            limit = self._first_passing(test, lower, limit)
            conditions[test.option].append(_condition(self.readings.variables[test.variable], lower, limit))
        off = self._switched_off()
        lines = [
            f"{label}, where allowed" + (f", if {' and '.join(conditions[option])}" if conditions[option] else "")
            for option, label in enumerate(self.options)
            if label != self.otherwise and option not in off
        ]
        return [*lines[::-1], f"otherwise {self.otherwise or 'leave the site alone'}"]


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
    return problem.actions.names[
        int(problem.allowed.sum(axis=1).argmax()) if isinstance(problem, TabularProblem) else 0
    ]
