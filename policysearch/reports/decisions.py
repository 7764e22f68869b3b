"""What a policy decides in many states: in all that are listed, or on a grid around those that it visits.

Where the year matters to the policy, it counts as the first variable.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from policysearch.core.action_check import checked
from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, KnownProblem, is_listable
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.numerics.interpolation import grid_nodes
from policysearch.problems.tabular.end_state import ENDED, EPISODE
from policysearch.problems.tabular.yearly import YearlyProblem
from policysearch.reports.choices import Choices
from policysearch.reports.usage import watch_a_few

STEPS = 150  # that are watched
MOST_SIMULATOR_STATES = 50_000  # that are listed for three or more variables, since a user's code may be slow
MOST_LISTED = 1_000_000  # states x years
MOST_YEARS = 200
MOST_ON_A_GRID = 50  # variables
CURVE_POINTS = 400
MAP_POINTS = 120  # along each axis
COARSE_MAP_POINTS = 30  # where each is tried with several values of the other variables
BACKGROUNDS = 9  # those several
MIXED_STATES = 5000


class Decisions(NamedTuple):
    """Some states, and what is chosen in each."""

    values: Array  # (variables, states)
    settings: Array  # (choices, states)
    on_grid: bool = True  # false for the states that some episodes happened to meet


class PolicyProbe(ABC):
    """Asks a policy for the decisions that a figure needs. A variable is given by its row in `variables`.

    Attributes:
        has_year: whether the first variable is the year.
        visited: the values (variables, states) that simulated episodes meet, if any were simulated.
    """

    variables: tuple[Variable, ...]
    has_year: bool
    visited: Array | None = None

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.choices = Choices(policy.problem.actions)

    @abstractmethod
    def overview(self) -> Decisions:
        """Decisions in which every variable varies."""

    @abstractmethod
    def levels(self, row: int) -> Array:
        """The values that a variable can be held at, in order."""

    @abstractmethod
    def across(self, rows: Sequence[int], held: Mapping[int, float]) -> Decisions:
        """Decisions over the range of one or two variables, with some others held at one of their levels."""

    def periods(self) -> list[tuple[float, float]]:
        """The first and last year of each run of years in which the policy is known to stay the same."""
        return [(year, year) for year in self.levels(0).tolist()]

    def _settings(self, states: Array, step: int) -> Array:
        actions = checked(self.policy.problem, states, self.policy.act(states, step))
        return self.choices.settings(actions)


def probe(policy: Policy) -> PolicyProbe:
    """The probe that suits the policy's problem."""
    problem = policy.problem
    if isinstance(problem, FiniteProblem) and is_listable(problem) and problem.actions.exclusive:
        is_quick = isinstance(problem, KnownProblem) or len(problem.variables) <= 2
        if is_quick or problem.list_states().shape[-1] <= MOST_SIMULATOR_STATES:
            return ListProbe(problem, policy)
    return GridProbe(policy)


def real_states(variables: Sequence[Variable], values: Array) -> tuple[tuple[Variable, ...], Array, Array]:
    """Leave out the state that stands for an ended episode, and the variables that then never change.

    Returns:
        The remaining variables, their values in the remaining states, and a mask of those states.
    """
    is_real = np.ones(values.shape[1], bool)
    variables = list(variables)
    for row, variable in enumerate(variables):
        if variable == EPISODE or variable.categories[-1:] == (ENDED,):
            is_real &= values[row] != variable.high
            variables[row] = Variable.categorical(variable.name, variable.categories[:-1])
    values = values[:, is_real]
    changing = np.flatnonzero(np.ptp(values, axis=1)).tolist() or [0]
    return tuple(variables[row] for row in changing), values[changing], is_real


class ListProbe(PolicyProbe):
    """Every state of a problem that lists them, in every year or at least in years spread over the horizon."""

    def __init__(self, problem: FiniteProblem, policy: Policy) -> None:
        super().__init__(policy)
        one_year = problem.first_year if isinstance(problem, YearlyProblem) else problem
        states = one_year.list_states()
        self.variables, values, is_real = real_states(one_year.variables, one_year.observe(states))
        states = states.compress(is_real, axis=-1)
        horizon = problem.objective.horizon or 1
        self.has_year = horizon > 1 and (isinstance(problem, YearlyProblem) or not policy.stationary)
        if not self.has_year:
            self._all = Decisions(values, self._settings(states, 0))
            return

        count = int(np.clip(MOST_LISTED // values.shape[1], 4, MOST_YEARS))
        years = np.unique(np.linspace(1, horizon, count).round().astype(int))
        settings = []
        for year in years.tolist():
            in_year = problem.in_year(states, year) if isinstance(problem, YearlyProblem) else states
            settings.append(self._settings(in_year, year - 1))
        self.variables = (_year_variable(horizon, self.variables), *self.variables)
        by_year = np.vstack([years.repeat(values.shape[1]), np.tile(values, len(years))])
        self._all = Decisions(by_year, np.hstack(settings))

    def overview(self) -> Decisions:
        return self._all

    def levels(self, row: int) -> Array:
        return np.unique(self._all.values[row])

    def periods(self) -> list[tuple[float, float]]:
        years = self.levels(0)
        tables = self._all.settings.reshape(len(years), -1)
        continues = (tables[1:] == tables[:-1]).all(axis=1) & (np.diff(years) == 1)
        return [(run[0], run[-1]) for run in np.split(years, 1 + np.flatnonzero(~continues))]

    def across(self, rows: Sequence[int], held: Mapping[int, float]) -> Decisions:
        kept = np.ones(self._all.values.shape[1], bool)
        for row, level in held.items():
            kept &= self._all.values[row] == level
        return Decisions(self._all.values[:, kept], self._all.settings[:, kept])


class GridProbe(PolicyProbe):
    """States around those that the policy visits. If the problem cannot be put into them, the visited ones."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        problem = policy.problem
        steps = list(watch_a_few(policy, STEPS))
        values = np.hstack([problem.observe(step.states) for step in steps]).astype(float)
        settings = np.hstack([self.choices.settings(step.actions) for step in steps])
        self.variables = problem.variables
        horizon = problem.objective.horizon or 1
        self.has_year = horizon > 1 and not policy.stationary
        if self.has_year:
            self.variables = (_year_variable(horizon, self.variables), *self.variables)
            years = np.concatenate([np.full(len(step.gains), step.step + 1) for step in steps])
            values = np.vstack([years, values])
        self._starts = np.median(values[:, : len(steps[0].gains)], axis=1)
        shuffled = np.random.default_rng(0).permutation(values.shape[1])
        self._met = Decisions(values[:, shuffled], settings[:, shuffled], on_grid=False)
        self.visited = self._met.values

    def overview(self) -> Decisions:
        """Each variable is drawn by itself, so that one which only follows another does not seem to matter."""
        rng = np.random.default_rng(0)
        return self._decide(np.array([rng.choice(values, MIXED_STATES) for values in self._met.values]))

    def levels(self, row: int) -> Array:
        return self._axis(row, MAP_POINTS)

    def across(self, rows: Sequence[int], held: Mapping[int, float]) -> Decisions:
        has_others = len(rows) + len(held) < len(self.variables)
        map_points = COARSE_MAP_POINTS if has_others else MAP_POINTS // (1 + len(held))
        points = CURVE_POINTS if len(rows) == 1 else map_points
        nodes = grid_nodes([self._axis(row, points) for row in rows])
        backgrounds = self._met.values[:, : BACKGROUNDS if has_others else 1]
        values = backgrounds.repeat(nodes.shape[1], axis=1)
        values[list(rows)] = np.tile(nodes, backgrounds.shape[1])
        for row, level in held.items():
            values[row] = level
        return self._decide(values)

    def _axis(self, row: int, points: int) -> Array:
        """The values at which to draw a variable: a little more than is visited."""
        variable = self.variables[row]
        if variable.categories:
            return np.arange(len(variable.categories), dtype=float)
        if self.has_year and row == 0:
            return np.unique(np.linspace(1, variable.high, points).round())
        least, most = np.quantile(self._met.values[row], [0.005, 0.99])
        least = min(least, self._starts[row])
        most = max(most, self._starts[row])
        margin = 0.15 * (most - least) or 0.1 * (variable.high - variable.low)
        low = max(least - margin, min(least, variable.low))
        high = min(most + margin, max(most, variable.high))
        if variable.whole:
            return np.unique(np.linspace(math.floor(low), math.ceil(high), points).round())
        return np.unique(np.linspace(low, high, points))

    def _decide(self, values: Array) -> Decisions:
        if len(values) > MOST_ON_A_GRID:
            return self._met
        observed = values[1:] if self.has_year else values
        years = values[0] if self.has_year else np.ones(values.shape[1])
        settings = np.empty((len(self.choices.each), values.shape[1]))
        try:
            for year in np.unique(years):
                states = self.policy.problem.states_from(observed.compress(years == year, axis=1))
                settings[:, years == year] = self._settings(states, int(year) - 1)
        except PolicySearchError:
            return self._met
        return Decisions(values, settings)


def _year_variable(horizon: int, others: Sequence[Variable]) -> Variable:
    is_taken = any(variable.name == "year" for variable in others)
    return Variable("decision year" if is_taken else "year", 1, horizon, whole=True)
