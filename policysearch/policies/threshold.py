"""A list of rules, each of which takes an action when the state variables pass their thresholds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from policysearch.core.actions import ActionMask
from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.core.text import exact_number, round_number
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError, check_choice
from policysearch.numerics.compute import Array
from policysearch.policies.variables import SelectedVariables, Selection

FREE = 0.1  # a parameter within ± this sets no condition
OFF = 0.9  # a rule whose parameters all lie beyond ± this never applies


class Test(NamedTuple):
    """One variable in one option's rule, with the range that its threshold moves through."""

    option: int
    variable: int
    low: float
    high: float


class Condition(NamedTuple):
    """A variable is at least its limit, or at most."""

    variable: int
    lower: bool
    limit: float

    def holds(self, values: Array) -> Array:
        return values >= self.limit if self.lower else values <= self.limit

    def words(self, variable: Variable) -> str:
        if not variable.categories:
            return f"{variable.name} {'>=' if self.lower else '<='} {exact_number(self.limit)}"
        kept = np.array(variable.categories, object)[self.holds(np.arange(len(variable.categories)))]
        return f"{variable.name} is {' or '.join(kept) or 'none of its categories'}"


Rules = dict[int, list[Condition]]  # for each option, in the order in which they are tried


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
        actions: Sequence[str] | None = None,
        rounded: bool = True,
    ) -> None:
        """
        Args:
            ranges: for saved policies, which keep their thresholds on a problem whose ranges differ.
            actions: those that get a rule; by default all.
            rounded: whether a limit on a continuous variable has four digits.
        """
        self.readings, self.rounded = SelectedVariables(problem, variables), rounded
        problem = self.readings.problem
        self.options, self.actions = problem.actions.options, actions and [str(action) for action in actions]
        for action in self.actions or ():
            check_choice("action", action, self.options)
        listed = problem.tabulated_states()
        allowed = None if listed is None else _allowed_options(problem, listed)
        values = None if listed is None else self.readings.read(listed)
        self.otherwise = _fallback(problem, otherwise, allowed)
        self.tests: dict[str, Test] = {}
        wanted = set(self.actions or self.options) - {self.otherwise}
        self.ruled = {option: label for option, label in enumerate(self.options) if label in wanted}
        for option, label in self.ruled.items():
            for i in self.readings.seen_by(option):
                name = f"{label}: {self.readings.variables[i].name}"
                low, high = self._range(option, i, values, allowed) if ranges is None else ranges.get(name, (0, 0))
                if low < high:
                    self.tests[name] = Test(option, i, float(low), float(high))
        if ranges is None:  # an action that is allowed in one state alone still needs a way to be switched off
            tested = {test.option for test in self.tests.values()}
            for option, label in self.ruled.items():
                if option not in tested and (seen := self.readings.seen_by(option)):
                    variable = self.readings.variables[seen[0]]
                    self.tests[f"{label}: {variable.name}"] = Test(option, seen[0], variable.low, variable.high)
        super().__init__(problem, [Parameter(name) for name in self.tests], theta)
        self._levels = None if values is None else [np.unique(row) for row in values]
        self._latest: tuple[bytes | None, Rules] = None, {}

    def _range(self, option: int, i: int, values: Array | None, allowed: Array | None) -> tuple[float, float]:
        """That of variable i over the states that allow the option, where the states are in a table."""
        if values is not None and allowed is not None and allowed[option].any():
            where_allowed = values[i, allowed[option]]
            return where_allowed.min(), where_allowed.max()
        variable = self.readings.variables[i]
        return variable.low, variable.high

    def rules(self) -> Rules:
        """The policy itself: both `act` and `describe` read this, and nothing else of θ."""
        key, rules = self._latest
        if key != self.theta.tobytes():
            rules = {option: [] for option in reversed(self.ruled)}
            switched_on = set(self.ruled) - {test.option for test in self.tests.values()}
            for test, theta in zip(self.tests.values(), self.theta.tolist(), strict=True):
                if abs(theta) <= OFF:
                    switched_on.add(test.option)
                if abs(theta) > FREE:
                    passing = ((1 - abs(theta)) / (1 - FREE)) ** 2 * (test.high - test.low)
                    limit = test.high - passing if theta > 0 else test.low + passing
                    rules[test.option].append(self._plain(Condition(test.variable, theta > 0, limit), test))
            rules = {option: conditions for option, conditions in rules.items() if option in switched_on}
            self._latest = self.theta.tobytes(), rules
        return rules

    def _plain(self, condition: Condition, test: Test) -> Condition:
        """With a limit that is short to write, so that a rule does not speak of 799.6 wolves."""
        limit = condition.limit
        if self._levels is not None:
            sign = 1 if condition.lower else -1
            limit = sign * _first_passing(sign * self._levels[test.variable][::sign], sign * limit)
        elif self.readings.variables[test.variable].whole:
            limit = math.ceil(limit) if condition.lower else math.floor(limit)
        elif self.rounded:
            limit = round_number(limit, test.high - test.low)
        return condition._replace(limit=limit)

    def act(self, states: Array, step: int = 0) -> Array:
        values = self.readings.read(states)
        scores = np.full((len(self.options), states.shape[-1]), -1, np.float32)
        for option, conditions in self.rules().items():
            applies = np.ones(states.shape[-1], bool)
            for condition in conditions:
                applies &= condition.holds(values[condition.variable])
            scores[option] += applies * np.float32(option + 2)
        if self.otherwise is not None:
            scores[self.options.index(self.otherwise)] = 0
        return self.problem.menu(states).best(scores)

    def describe(self) -> list[str]:
        lines = []
        for option, conditions in self.rules().items():
            words = " and ".join(c.words(self.readings.variables[c.variable]) for c in conditions)
            lines.append(f"{self.options[option]}, where allowed" + (f", if {words}" if words else ""))
        if self.otherwise is None:
            return [*lines, "otherwise leave the site alone"]
        if self.problem.always_allows(self.options.index(self.otherwise)):
            return [*lines, f"otherwise {self.otherwise}"]
        return [*lines, f"{self.otherwise}, where allowed", "otherwise the model's first action that is allowed"]

    def settings(self) -> dict[str, Any]:
        return {
            "variables": [variable.name for variable in self.readings.variables],
            "otherwise": self.otherwise,
            "actions": self.actions,
            "rounded": self.rounded,
            "ranges": {name: [float(test.low), float(test.high)] for name, test in self.tests.items()},
            **super().settings(),
        }


def _first_passing(levels: Array, limit: float) -> float:
    """A short lower limit that passes the same of these rising levels: if it can be, the first that passes."""
    first = int(np.searchsorted(levels, limit))
    if first == len(levels):
        return limit
    level = float(levels[first])
    below = float(levels[first - 1]) if first else level - abs(level) - 1
    if float(f"{level:.7g}") == level:
        return level
    candidates = (float(f"{x:.{digits}g}") for digits in range(4, 18) for x in (level, (below + level) / 2))
    return next(x for x in candidates if below < x <= level)


def _allowed_options(problem: Problem, states: Array) -> Array | None:
    """(options, states), where one option is taken at a time."""
    menu = problem.menu(states)
    return menu.allowed if isinstance(menu, ActionMask) else None


def _fallback(problem: Problem, otherwise: str | None, allowed: Array | None) -> str | None:
    """The action to take when no rule applies: by default the first of those most often allowed."""
    options = problem.actions.options
    if not problem.actions.exclusive:
        if otherwise is not None:
            raise PolicySearchError("A site with no rule that applies is left alone; remove policy.otherwise.")
        return None
    if otherwise is not None:
        check_choice("action", str(otherwise), options)
        return str(otherwise)
    return options[0 if allowed is None else int(allowed.sum(axis=1).argmax())]
