"""Which problems can be put on a grid, and where its nodes and its levers' settings lie."""

import math
from dataclasses import dataclass

import numpy as np

from policysearch.core.costly import CostlyProblem
from policysearch.core.levers import Levers
from policysearch.core.problem import KnownProblem, Problem, is_listable
from policysearch.core.variables import Variable
from policysearch.core.visits import has_loose_limits
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.numerics.interpolation import grid_nodes
from policysearch.policies.lever_scale import useful_reach

MOST_CONTINUOUS = 3
# By the number of continuous variables: the nodes along each at first, and how they and the levers' settings grow.
FIRST_NODES = (1, 16, 9, 6)
NODE_GROWTH = (1.0, 2.0, 1.5, 1.35)
SETTING_GROWTH = (2.0, 1.8, 1.3, 1.2)
FIRST_SETTINGS = (13, 36, 64)  # in all, for one numeric lever, for two, and for more
MARGIN = 0.1  # of the width that a policy has visited, by which the grid reaches further


def needs_grid(problem: Problem) -> bool:
    """Whether the problem's states or actions cannot be listed because they are continuous."""
    if isinstance(problem, KnownProblem) or is_listable(problem.tabular()):
        return False
    has_continuous_variable = not all(variable.discrete for variable in problem.variables)
    return isinstance(problem.actions, Levers) or (problem.actions.exclusive and has_continuous_variable)


def check_fits_grid(problem: Problem) -> None:
    if isinstance(problem, CostlyProblem):
        raise PolicySearchError(f"{problem.name} can only be run whole, so it has no states to solve for; use search.")
    if problem.hidden_state:
        raise PolicySearchError(
            f"The states of {problem.name} cannot be listed or put on a grid, as there is more to them than is "
            "observed; use search."
        )
    count = count_continuous(problem)
    if count > MOST_CONTINUOUS:
        raise PolicySearchError(
            f"{problem.name} has {count} continuous variables, and a grid takes at most {MOST_CONTINUOUS}; use search."
        )


def count_continuous(problem: Problem) -> int:
    """A whole variable with very many values counts too."""
    return sum(map(has_loose_limits, problem.variables))


@dataclass(frozen=True)
class Focus:
    """Where a grid should be fine.

    Attributes:
        ranges: (variables, 2), which it should cover.
        values: (variables, states) that the latest policy visits.
        actions: a batch of those that it takes there.
        tabled: a batch of those that it has at any node.
    """

    ranges: Array
    values: Array
    actions: Array
    tabled: Array

    def following(self, problem: Problem, values: Array, actions: Array, tabled: Array) -> "Focus":
        """For the next grid. The ranges grow to hold these values, and pass a variable's limit only where they do."""
        least, most = np.quantile(values, [0.001, 0.999], axis=1)
        low, high = np.array([(variable.low, variable.high) for variable in problem.variables], float).T
        margin = MARGIN * (most - least)
        lower = np.maximum(least - margin, np.minimum(low, least))
        upper = np.minimum(most + margin, np.where(most > high, np.inf, high))
        ranges = np.column_stack([np.minimum(self.ranges[:, 0], lower), np.maximum(self.ranges[:, 1], upper)])
        return Focus(ranges, values, actions, tabled)


@dataclass(frozen=True)
class Layout:
    """One grid.

    Attributes:
        axes: each variable's values.
        choices: each lever's settings, of which every combination is an action. For named actions, their numbers.
    """

    axes: list[Array]
    choices: list[Array]

    @classmethod
    def of(cls, problem: Problem, focus: Focus, level: int) -> "Layout":
        """The grid after so many refinements."""
        dimensions = count_continuous(problem)
        nodes = round(FIRST_NODES[dimensions] * NODE_GROWTH[dimensions] ** level)
        axes = [_axis(*parts, nodes) for parts in zip(problem.variables, focus.ranges, focus.values, strict=True)]
        space = problem.actions
        if not isinstance(space, Levers):
            return cls(axes, [np.arange(len(space.options))])
        numeric = max(1, sum(map(_has_settings_between, space.levers)))
        settings = FIRST_SETTINGS[min(numeric, len(FIRST_SETTINGS)) - 1] * SETTING_GROWTH[dimensions] ** level
        each = max(3, round(settings ** (1 / numeric)))
        rows = zip(space.levers, focus.actions, focus.tabled, space.resting[:, 0], strict=True)
        return cls(axes, [_settings(*row, each) for row in rows])

    @property
    def n_nodes(self) -> int:
        return math.prod(map(len, self.axes))

    @property
    def n_actions(self) -> int:
        return math.prod(map(len, self.choices))

    def actions(self, problem: Problem) -> Array:
        """Every action, as a batch."""
        combinations = grid_nodes(self.choices)
        return combinations if isinstance(problem.actions, Levers) else combinations[0].astype(np.int32)


def _has_settings_between(lever: Variable) -> bool:
    """Whether it is numeric, and can be set between its limits."""
    least_width = 1 if lever.whole else 0
    return not lever.categories and lever.high - lever.low > least_width


def _axis(variable: Variable, limits: Array, visited: Array, count: int) -> Array:
    """Most nodes lie among and around the values that are visited, and the others evenly between the limits."""
    if not has_loose_limits(variable):
        return np.arange(variable.low, variable.high + 1, dtype=float)
    visited = visited.clip(*limits)
    return _spread(variable, count, [(0.3, visited), (0.45, _around(visited, *limits)), (0.25, limits)])


def _settings(lever: Variable, used: Array, tabled: Array, resting: float, count: int) -> Array:
    """Most lie among and around those in use, and a few run through all that is allowed."""
    if lever.categories or (lever.whole and lever.high - lever.low < count):
        return np.arange(lever.low, lever.high + 1, dtype=float)
    everywhere = lever.low + (lever.high - lever.low) * np.array([0, 0.03, 0.3, 0.65, 1])
    around = _around(used, lever.low, lever.high, otherwise=useful_reach(lever, used[0]))
    parts = [(0.2, used), (0.4, around), (0.3, _around(tabled, lever.low, lever.high)), (0.1, everywhere)]
    return np.union1d(_spread(lever, count, parts), [resting])


def _around(values: Array, low: float, high: float, otherwise: float = 0) -> Array:
    """The ends of a range a little wider than the values, or if they are all one, of `otherwise` to each side."""
    least, most = np.quantile(values, [0.002, 0.998])
    margin = 2 * MARGIN * (most - least) or otherwise
    return np.clip([least - margin, most + margin], low, high)


def _spread(variable: Variable, count: int, parts: list[tuple[float, Array]]) -> Array:
    """Up to `count` short numbers at even quantiles of a mixture. Each part has a share, and values to spread among."""
    fine = np.linspace(0, 1, 2001)
    points = np.concatenate([np.quantile(values, fine) for _, values in parts])
    weights = np.repeat([share for share, _ in parts], len(fine))
    # Where a part sits on one value, such as a start or an extinct stock, that needs one node and not its whole share.
    distinct, where = np.unique(points, return_inverse=True)
    masses = np.bincount(where, weights)
    masses = np.minimum(masses, masses.sum() / count)
    nodes = np.quantile(distinct, np.linspace(0, 1, count), weights=masses, method="inverted_cdf")
    if variable.whole:
        return np.unique(nodes.round())
    nodes = np.unique(nodes)
    if len(nodes) == 1:
        return nodes
    decimals = 1 - np.floor(np.log10(np.gradient(nodes))).astype(int)  # two digits of the gap to the next
    short = np.array([round(node, digits) for node, digits in zip(nodes.tolist(), decimals.tolist(), strict=True)])
    for limit in (variable.low, variable.high):  # rounding must not carry a node across a limit
        short[(short - limit) * (nodes - limit) <= 0] = limit
    return np.unique(short)
