"""A list of rules, each of which takes an action when the state variables pass their thresholds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from policysearch.core.actions import ActionMask
from policysearch.core.levers import Levers
from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.core.text import exact_number, round_number
from policysearch.core.variables import Variable
from policysearch.core.visits import Visits
from policysearch.errors import PolicySearchError, check_choice
from policysearch.numerics.compute import Array
from policysearch.policies.variables import SelectedVariables, Selection

FREE = 0.1  # a parameter within ± this sets no condition
OFF = 0.9  # a rule whose parameters all lie beyond ± this never applies


class ThresholdRange(NamedTuple):
    """What one parameter sets: a threshold on a variable in an option's rule, which moves from `low` to `high`."""

    option: int
    variable: int  # its position among the selected variables
    low: float
    high: float


class Condition(NamedTuple):
    """A variable is at least its limit, if that is a `lower` one, and otherwise at most its limit."""

    variable: int
    lower: bool
    limit: float

    def holds(self, values: Array) -> Array:
        return values >= self.limit if self.lower else values <= self.limit

    def words(self, variable: Variable) -> str:
        if not variable.categories:
            relation = ">=" if self.lower else "<="
            return f"{variable.name} {relation} {exact_number(self.limit)}"
        passes = self.holds(np.arange(len(variable.categories)))
        passing = np.array(variable.categories, object)[passes]
        return f"{variable.name} is {' or '.join(passing) or 'none of its categories'}"


Rules = dict[int, list[Condition]]  # for each option, in the order in which they are tried


class Threshold(ParametricPolicy):
    """One rule per action, tried from the last action to the first; if none applies, `otherwise`.

    A rule has a parameter for each variable that varies where its action is allowed. Near 0 it sets no
    condition. As it rises, a lower limit moves up through that range; as it falls, an upper limit moves
    down. The share that passes shrinks as (1 - |θ|)², which gives the search room for rules about extremes.

    Args:
        variables: those that rules may read. By default, all.
        otherwise: the action where no rule applies. By default, the first of those that are most often allowed.
        theta: values from -1 to 1, named "action: variable".
        ranges: each parameter's range. Saved policies give them, to keep their thresholds on another problem.
        actions: those that get a rule. By default, all.
        rounded: whether a limit on a continuous variable is rounded to four digits.

    >>> ps.Threshold(ps.Fire(), theta={"burn: years_since_fire": 0.4}).describe()
    ['burn, where allowed, if years_since_fire >= 7', 'otherwise wait']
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
        self.selected = SelectedVariables(problem, variables)
        self.rounded = rounded
        problem = self.selected.problem
        if isinstance(problem.actions, Levers):
            raise PolicySearchError(
                f"The policy threshold picks from a list of actions, and {problem.name} has levers; use control_rule."
            )
        self.wants_visits = self.selected.are_loose and not theta and ranges is None
        self.options = problem.actions.options
        self.actions = actions and [str(action) for action in actions]
        for action in self.actions or ():
            check_choice("action", action, self.options)

        # Where the states are in a table, thresholds are fitted to the values that occur.
        states = problem.tabulated_states()
        allowed = None if states is None else _allowed_options(problem, states)
        values = None if states is None else self.selected.read(states)

        self.otherwise = _fallback(problem, otherwise, allowed)
        wanted = set(self.actions or self.options) - {self.otherwise}
        self.ruled_options = [option for option, label in enumerate(self.options) if label in wanted]
        self.thresholds = self._list_thresholds(ranges, values, allowed)
        if ranges is None:
            self._add_off_switches()
        super().__init__(problem, [Parameter(name) for name in self.thresholds], theta)
        self._levels = None if values is None else [np.unique(row) for row in values]
        self._cache: tuple[bytes | None, Rules] = None, {}  # the latest θ, and its rules

    def fitted_to(self, visits: Visits) -> Self:
        ranges = self.selected.ranges_from(visits)
        return type(self)(self.problem, ranges, self.otherwise, actions=self.actions, rounded=self.rounded)

    def _parameter_name(self, option: int, variable: int) -> str:
        return f"{self.options[option]}: {self.selected.variables[variable].name}"

    def _list_thresholds(
        self, ranges: Mapping[str, Sequence[float]] | None, values: Array | None, allowed: Array | None
    ) -> dict[str, ThresholdRange]:
        """By the parameters' names: one for each rule, and each variable that has room to vary in it."""
        thresholds = {}
        for option in self.ruled_options:
            for variable in self.selected.seen_by(option):
                name = self._parameter_name(option, variable)
                if ranges is None:
                    low, high = self._range(option, variable, values, allowed)
                else:
                    low, high = ranges.get(name, (0, 0))
                if low < high:
                    thresholds[name] = ThresholdRange(option, variable, float(low), float(high))
        return thresholds

    def _range(self, option: int, variable: int, values: Array | None, allowed: Array | None) -> tuple[float, float]:
        """A variable's range over the states that allow the option, if they are in a table, or else its whole range."""
        if values is not None and allowed is not None and allowed[option].any():
            where_allowed = values[variable, allowed[option]]
            return where_allowed.min(), where_allowed.max()
        declared = self.selected.variables[variable]
        return declared.low, declared.high

    def _add_off_switches(self) -> None:
        """Give a parameter to each rule that has none, as for an action allowed in one state, so it can be off."""
        covered = {threshold.option for threshold in self.thresholds.values()}
        for option in self.ruled_options:
            seen = self.selected.seen_by(option)
            if seen and option not in covered:
                first = self.selected.variables[seen[0]]
                name = self._parameter_name(option, seen[0])
                self.thresholds[name] = ThresholdRange(option, seen[0], first.low, first.high)

    def rules(self) -> Rules:
        """The policy itself: both `act` and `describe` read this, and nothing else of θ."""
        key = self.theta.tobytes()
        cached_key, rules = self._cache
        if key != cached_key:
            rules = self._build_rules()
            self._cache = key, rules
        return rules

    def _build_rules(self) -> Rules:
        rules: Rules = {option: [] for option in reversed(self.ruled_options)}
        with_parameters = {threshold.option for threshold in self.thresholds.values()}
        switched_on = set(self.ruled_options) - with_parameters
        for threshold, theta in zip(self.thresholds.values(), self.theta.tolist(), strict=True):
            if abs(theta) <= OFF:
                switched_on.add(threshold.option)
            if abs(theta) > FREE:
                rules[threshold.option].append(self._condition(threshold, theta))
        return {option: conditions for option, conditions in rules.items() if option in switched_on}

    def _condition(self, threshold: ThresholdRange, theta: float) -> Condition:
        """The condition that one parameter sets."""
        passing_share = ((1 - abs(theta)) / (1 - FREE)) ** 2
        passing_width = passing_share * (threshold.high - threshold.low)
        lower = theta > 0
        limit = threshold.high - passing_width if lower else threshold.low + passing_width
        return Condition(threshold.variable, lower, self._shorten(limit, lower, threshold))

    def _shorten(self, limit: float, lower: bool, threshold: ThresholdRange) -> float:
        """A limit that is short to write, so that a rule does not speak of 799.6 wolves."""
        if self._levels is not None:
            levels = self._levels[threshold.variable]
            if lower:
                return _first_passing(levels, limit)
            return -_first_passing(-levels[::-1], -limit)  # an upper limit on x is a lower limit on -x
        if self.selected.variables[threshold.variable].whole:
            return math.ceil(limit) if lower else math.floor(limit)
        if self.rounded:
            return round_number(limit, threshold.high - threshold.low)
        return limit

    def act(self, states: Array, step: int = 0) -> Array:
        values = self.selected.read(states)
        # A rule that applies scores its option's number + 1, `otherwise` scores 0, and all else -1.
        scores = np.full((len(self.options), states.shape[-1]), -1, np.float32)
        for option, conditions in self.rules().items():
            applies = np.ones(states.shape[-1], bool)
            for condition in conditions:
                applies &= condition.holds(values[condition.variable])
            scores[option] += applies * np.float32(option + 2)
        if self.otherwise is not None:
            scores[self.options.index(self.otherwise)] = 0
        return self.problem.menu(states).best(scores)

    def switch_points(self) -> dict[str, float]:
        points = {}
        for option, conditions in self.rules().items():
            for condition in conditions:
                variable = self.selected.variables[condition.variable]
                if not variable.categories:
                    side = "from" if condition.lower else "up to"
                    points[f"{variable.name} {side} which it is {self.options[option]}"] = float(condition.limit)
        return points

    def describe(self) -> list[str]:
        lines = []
        for option, conditions in self.rules().items():
            line = f"{self.options[option]}, where allowed"
            if conditions:
                words = [condition.words(self.selected.variables[condition.variable]) for condition in conditions]
                line += f", if {' and '.join(words)}"
            lines.append(line)
        if self.otherwise is None:
            return [*lines, "otherwise leave the site alone"]
        if self.problem.always_allows(self.options.index(self.otherwise)):
            return [*lines, f"otherwise {self.otherwise}"]
        return [*lines, f"{self.otherwise}, where allowed", "otherwise the model's first action that is allowed"]

    def settings(self) -> dict[str, Any]:
        return {
            "variables": [variable.name for variable in self.selected.variables],
            "otherwise": self.otherwise,
            "actions": self.actions,
            "rounded": self.rounded,
            "ranges": {name: [float(span.low), float(span.high)] for name, span in self.thresholds.items()},
            **super().settings(),
        }


def _first_passing(levels: Array, limit: float) -> float:
    """A short number that, as a lower limit, lets the same of these sorted levels pass as `limit` does.

    That is the first level that passes, if it has few digits, or else a number between it and the level below.
    """
    first = int(np.searchsorted(levels, limit))
    if first == len(levels):
        return limit
    level = float(levels[first])
    below = float(levels[first - 1]) if first else level - abs(level) - 1
    if float(f"{level:.7g}") == level:
        return level
    for digits in range(4, 17):
        for target in (level, (below + level) / 2):
            candidate = float(f"{target:.{digits}g}")
            if below < candidate <= level:
                return candidate
    return level


def _allowed_options(problem: Problem, states: Array) -> Array | None:
    """Which options each state allows, as (options, states). None unless an action is exactly one option."""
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
    if allowed is None:
        return options[0]
    return options[int(allowed.sum(axis=1).argmax())]
