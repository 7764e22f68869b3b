"""A table of actions in words, where it amounts to a few ranges of the state variables."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from policysearch.core.text import roundest_between
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array
from policysearch.policies.conditions import Conditions, Question, in_words, tightest

MOST_RANGES = 12
MOST_NAMED = 6  # categories in one range
MOST_LEVELS = 5000  # of a variable that are gone through one by one
MOST_PERMUTED = 3  # variables, up to which every order of them is tried

Range = tuple[Conditions, int]  # some states, and the choice in all of them


class _TooManyError(Exception):
    """The table takes more ranges than anyone would read."""


def ranges_in_words(variables: Sequence[Variable], values: Array, choices: Array, labels: Sequence[str]) -> list[str]:
    """A line for each range, such that every state is in just one. There are none if they would be too many.

    Args:
        values: (variables, states).
        choices: (states,), positions in `labels`.

    >>> ranges_in_words([Variable("deer", 0, 3)], np.arange(4)[None], np.array([0, 0, 1, 1]), ["leave", "cull"])
    ['if deer <= 1: leave', 'if deer > 1: cull']
    """
    rows = range(len(variables))
    orders = permutations(rows) if len(rows) <= MOST_PERMUTED else [tuple(rows), tuple(reversed(rows))]
    found = []
    for order in orders:
        try:
            found.append(_ranges(variables, values, choices, order))
        except _TooManyError:
            continue
    lines = []
    for conditions, choice in min(found, key=len, default=[]):
        words = in_words(tightest(conditions, variables) or (), variables)
        lines.append(f"if {words}: {labels[choice]}" if words else f"always: {labels[choice]}")
    return lines


def _ranges(variables: Sequence[Variable], values: Array, choices: Array, order: Sequence[int]) -> list[Range]:
    """Cut the states along the first variable of `order`, wherever the ranges of the other variables change."""
    if (choices == choices[0]).all():
        return [((), int(choices[0]))]
    if not order:
        raise _TooManyError
    row, *others = order
    by_value = np.argsort(values[row], kind="stable")
    is_categorical = bool(variables[row].categories)
    if not others and not is_categorical:  # only the states on each side of a change matter
        changes = np.flatnonzero(np.diff(choices[by_value]))
        by_value = by_value[np.union1d(changes, changes + 1)]
    levels, firsts = np.unique(values[row, by_value], return_index=True)
    lasts = np.append(firsts[1:], len(by_value))
    if len(levels) > MOST_LEVELS:
        raise _TooManyError

    groups: list[tuple[list[Range], list[int]]] = []  # the other variables' ranges, and the levels that have those
    for level, (first, last) in enumerate(zip(firsts.tolist(), lasts.tolist(), strict=True)):
        members = by_value[first:last]
        inner = _ranges(variables, values[:, members], choices[members], others)
        alike = [group for group in (groups if is_categorical else groups[-1:]) if group[0] == inner]
        if alike:
            alike[0][1].append(level)
            continue
        groups.append((inner, [level]))
        if sum(len(ranges) for ranges, _ in groups) > MOST_RANGES:
            raise _TooManyError
    if len(groups) == 1:
        return groups[0][0]

    ranges = []
    for inner, own in groups:
        outer = _among(variables[row], row, levels[own]) if is_categorical else _between(row, levels, own[0], own[-1])
        ranges += [((*outer, *conditions), choice) for conditions, choice in inner]
    return ranges


def _among(variable: Variable, row: int, codes: Array) -> Conditions:
    others = np.setdiff1d(np.arange(len(variable.categories)), codes)
    if min(len(codes), len(others)) > MOST_NAMED:
        raise _TooManyError
    if len(codes) == 1:
        return ((Question(row, float(codes[0]), categorical=True), True),)
    return tuple((Question(row, float(code), categorical=True), False) for code in others)


def _between(row: int, levels: Array, first: int, last: int) -> Conditions:
    """The variable is from its `first` level to its `last`."""
    conditions = []
    if first:
        conditions.append((Question(row, roundest_between(*levels[first - 1 : first + 1].tolist())), False))
    if last + 1 < len(levels):
        conditions.append((Question(row, roundest_between(*levels[last : last + 2].tolist())), True))
    return tuple(conditions)
