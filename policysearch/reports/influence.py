"""Which variables matter most to a policy's choice."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from policysearch.numerics.compute import Array

BINS = 8  # of a variable
MOST_STATES = 20_000
SHORTLIST = 8  # variables, which are tried in every pair
WORTH_AN_AXIS = 0.01  # the share of the choice's variation that a second variable must add
WORTH_PANELS = 0.03  # and a third


def leading_variables(values: Array, settings: Array, ordered: bool) -> list[int]:
    """The rows of the one, two or three variables that account for most of a choice's variation, the best first.

    Args:
        values: (variables, states), with three or more variables.
        settings: the choice in each state.
        ordered: whether the settings are quantities, and not the codes of categories.

    >>> values = np.random.default_rng(0).random((4, 2000))
    >>> leading_variables(values, 2 * values[3] + values[1], ordered=True)
    [3, 1]
    """
    known = np.flatnonzero(~np.isnan(settings))
    states = np.random.default_rng(0).permutation(known)[:MOST_STATES]
    settings = settings[states]
    if len(np.unique(settings)) < 2:
        return [0]
    bins = np.array([_binned(row[states]) for row in values])

    def share(rows: Sequence[int]) -> float:
        cells = np.ravel_multi_index(tuple(bins[list(rows)]), (BINS,) * len(rows))
        return 1 - _variation(cells, settings, ordered) / total

    total = _variation(np.zeros(len(settings), int), settings, ordered)
    shortlist = sorted(range(len(values)), key=lambda row: -share([row]))[:SHORTLIST]
    pair = max(combinations(shortlist, 2), key=share)
    trio = max(((*pair, row) for row in shortlist if row not in pair), key=share)
    if share(trio) - share(pair) >= WORTH_PANELS:
        return list(trio)
    if share(pair) - share(shortlist[:1]) >= WORTH_AN_AXIS:
        return list(pair)
    return shortlist[:1]


def _binned(values: Array) -> Array:
    """Each value's bin. The bins hold about equally many of the distinct values."""
    distinct, ranks = np.unique(values, return_inverse=True)
    return ranks * BINS // len(distinct)


def _variation(cells: Array, settings: Array, ordered: bool) -> float:
    """The variance within cells, or for categories the Gini impurity.

    It is divided by the degrees of freedom, so that more cells do not lower it by chance alone.
    """
    sizes = np.bincount(cells)
    if ordered:
        means = np.bincount(cells, settings) / np.maximum(sizes, 1)
        squares = np.sum((settings - means[cells]) ** 2)
    else:
        categories = int(settings.max()) + 1
        pairs, counts = np.unique(cells * categories + settings.astype(int), return_counts=True)
        squares = len(cells) - np.sum(counts**2 / sizes[pairs // categories])
    degrees_of_freedom = len(cells) - int(np.count_nonzero(sizes))
    return float(squares / max(1, degrees_of_freedom))
