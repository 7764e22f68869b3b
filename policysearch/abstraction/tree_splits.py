"""The questions that a decision tree can ask, and sums over the units on each side of them.

A *unit* is what a tree decides for: a state, or one site in one state. An *option* is what a leaf can choose.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from policysearch.core.text import roundest_between
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array, kernel
from policysearch.policies.conditions import Question

MOST_LEVELS = 4096  # of a numeric variable; beyond, its quantiles


class Splits(NamedTuple):
    """All the ways in which one variable can part some units in two."""

    row: int  # the variable
    levels: Array  # the limit or the category that each question asks about
    sums: Array  # (2, levels, options) the total gains of the units that answer yes, and of those that answer no


class Survey:
    """The variables' values in every unit, and the questions that can be asked of them.

    Attributes:
        values: (variables, units).
        distinct: for each variable, the values that occur, in increasing order.
        levels: for each variable, those of them that a question may ask about.
        bins: for each variable, every unit's place among its levels.
    """

    def __init__(self, variables: Sequence[Variable], values: Array) -> None:
        self.variables = variables
        self.values = values
        self.distinct: list[Array] = []
        self.levels: list[Array] = []
        self.bins: list[Array] = []
        for variable, unit_values in zip(variables, values, strict=True):
            distinct = np.unique(unit_values)
            levels = distinct if variable.categories else evenly_spaced(distinct, MOST_LEVELS)
            self.distinct.append(distinct)
            self.levels.append(levels)
            self.bins.append(np.searchsorted(levels, unit_values))

    def question(self, row: int, level: float) -> Question:
        """A numeric limit becomes the roundest number that parts the values in the same place."""
        if self.variables[row].categories:
            return Question(row, float(level), categorical=True)
        above = np.searchsorted(self.distinct[row], level, "right")
        low, high = self.distinct[row][above - 1 : above + 1].tolist()
        return Question(row, roundest_between(low, high))

    def splits(self, units: Array, gains: Array) -> Iterator[Splits]:
        """For each variable that differs among these units. `gains` is (all units, options)."""
        for row, levels in enumerate(self.levels):
            sums, counts = _sum_by_bin(self.bins[row], units, gains, len(levels))
            present = np.flatnonzero(counts)
            if len(present) < 2:
                continue
            if self.variables[row].categories:
                yes = sums[present]
            else:
                present = present[:-1]  # every unit is at most the last level
                yes = sums[present].cumsum(axis=0)
            no = sums.sum(axis=0) - yes
            yield Splits(row, levels[present], np.stack([yes, no]))


def evenly_spaced(values: Array, most: int) -> Array:
    """At most so many of these values, at even steps from the first to the last."""
    indices = np.linspace(0, len(values) - 1, most).astype(int)
    return values[np.unique(indices)]


@kernel
def _sum_by_bin(bins: Array, units: Array, gains: Array, n_bins: int) -> tuple[Array, Array]:
    """The units' total gains (bins, options), and how many units each bin has."""
    sums = np.zeros((n_bins, gains.shape[1]))
    counts = np.zeros(n_bins, np.int64)
    for unit in units:
        counts[bins[unit]] += 1
        for column in range(gains.shape[1]):
            sums[bins[unit], column] += gains[unit, column]
    return sums, counts
