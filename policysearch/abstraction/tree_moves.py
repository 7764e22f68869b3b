"""Small changes to a decision tree, each with an estimate of what it gains."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from policysearch.core.spaces import Variable
from policysearch.numerics.compute import Array, kernel
from policysearch.policies.trees import Branch, Node, Question, Route, classify, visit

MOST_LEVELS = 4096  # of a numeric variable; beyond, its quantiles
CORNER_LEVELS = 12  # of the first of two questions that are added at once


class Move(NamedTuple):
    gain: float
    tree: Node


class Survey:
    """The variables' values in every unit, and the questions that can be asked of them."""

    def __init__(self, variables: Sequence[Variable], values: Array) -> None:
        self.variables, self.values = variables, values
        self.distinct = [np.unique(row) for row in values]
        self.levels = [
            x if variable.categories else x[np.unique(np.linspace(0, len(x) - 1, MOST_LEVELS).astype(int))]
            for variable, x in zip(variables, self.distinct, strict=True)
        ]
        self.bins = [np.searchsorted(levels, row) for levels, row in zip(self.levels, values, strict=True)]

    def question(self, row: int, level: float) -> Question:
        """A numeric limit becomes the roundest number that parts the values in the same place."""
        if self.variables[row].categories:
            return Question(row, float(level), True)
        after = np.searchsorted(self.distinct[row], level, "right")
        low, high = self.distinct[row][after - 1 : after + 1].tolist()
        if low == 0:
            return Question(row, 0.0)
        for digits in range(-math.ceil(math.log10(max(abs(low), abs(high)))), 20):
            for limit in (round((low + high) / 2, digits), round(low, digits)):
                if low <= limit < high:
                    return Question(row, float(limit))
        return Question(row, float(low))

    def cuts(self, units: Array, gains: Array) -> Iterator[tuple[int, Array, Array]]:
        """For each variable: its row, the levels that part these units, and the sums of `gains` (answer, level,
        column) on the two sides."""
        for row, levels in enumerate(self.levels):
            sums, counts = _tally(self.bins[row], units, gains, len(levels))
            if len(present := np.flatnonzero(counts)) > 1:
                if not self.variables[row].categories:
                    present, yes = present[:-1], sums[present[:-1]].cumsum(axis=0)
                else:
                    yes = sums[present]
                yield row, levels[present], np.stack([yes, sums.sum(axis=0) - yes])


def moves(survey: Survey, tree: Node, gains: Array) -> Iterator[Move]:
    """`gains` (units, options) is what each unit would gain from each option."""
    everywhere = np.arange(len(gains))
    gains = gains - gains[everywhere, classify(tree, survey.values)[1], None]
    for route, node, units in visit(tree, survey.values, everywhere):
        changes = (
            _rework(survey, node, units, gains) if isinstance(node, Branch) else _refine(survey, node, units, gains)
        )
        for gain, new in (*changes, *_divert(survey, node, units, gains)):
            yield Move(gain, _replace(tree, route, new))


def nudges(survey: Survey, tree: Node) -> Iterator[Node]:
    """The trees in which one numeric limit has moved to the next level."""
    for route, node, _ in visit(tree, survey.values, np.arange(0)):
        if isinstance(node, Branch) and not node.question.categorical:
            levels = survey.levels[row := node.question.variable][:-1]
            now = int(np.searchsorted(levels, node.question.level, "right")) - 1
            for level in (level for level in (now + 1, now - 1) if 0 <= level < len(levels)):
                yield _replace(tree, route, node._replace(question=survey.question(row, levels[level])))


def tidy(node: Node, values: Array, units: Array) -> Node:
    """The same decisions without the questions that make no difference."""
    if not isinstance(node, Branch):
        return node
    answers = node.question.ask(values, units)
    if answers.all() or not answers.any():
        return tidy(node.yes if answers.any() else node.no, values, units)
    yes, no = tidy(node.yes, values, units[answers]), tidy(node.no, values, units[~answers])
    return yes if yes == no else Branch(node.question, yes, no)


def _replace(node: Node, route: Route, new: Node) -> Node:
    if not route or not isinstance(node, Branch):
        return new
    answer = route[0][1]
    taken, other = (node.yes, node.no) if answer else (node.no, node.yes)
    return _branch(node.question, answer, _replace(taken, route[1:], new), other)


def _branch(question: Question, answer: bool, then: Node, otherwise: Node) -> Branch:
    return Branch(question, then, otherwise) if answer else Branch(question, otherwise, then)


def _divert(survey: Survey, node: Node, units: Array, gains: Array) -> Iterator[Move]:
    """A new question before the node, one of whose answers leads to a new leaf."""
    for row, levels, sums in survey.cuts(units, gains):
        sums[np.abs(sums) < 1e-14] = -np.inf  # it would change nothing
        for side, table in enumerate(sums):
            level, option = divmod(int(table.argmax()), table.shape[1])
            if np.isfinite(gain := table[level, option]):
                yield Move(gain, _branch(survey.question(row, levels[level]), side == 0, option, node))


def _refine(survey: Survey, leaf: int, units: Array, gains: Array) -> Iterator[Move]:
    """Another action for a leaf, two new ones, or one for a corner of it that takes two questions."""
    totals = gains[units].sum(axis=0)
    yield from (Move(totals[option], int(option)) for option in np.argsort(-totals, kind="stable")[:4])
    for row, levels, sums in survey.cuts(units, gains):
        both = sums.max(axis=2).sum(axis=0)
        yes, no = sums[:, (level := both.argmax())].argmax(axis=1).tolist()
        yield Move(both[level], Branch(survey.question(row, levels[level]), yes, no))
        corners = []
        for limit in np.unique(levels[np.linspace(0, len(levels) - 1, CORNER_LEVELS).astype(int)]).tolist():
            answers = (question := survey.question(row, limit)).ask(survey.values, units)
            for answer in (True, False):
                if inner := _best_diversion(survey, leaf, units[answers == answer], gains):
                    corners.append(Move(inner.gain, _branch(question, answer, inner.tree, leaf)))
        yield from sorted(corners, key=lambda move: -move.gain)[:1]


def _best_diversion(survey: Survey, leaf: int, units: Array, gains: Array) -> Move | None:
    if cuts := list(survey.cuts(units, gains)):
        row, levels, sums = max(cuts, key=lambda cut: cut[2].max())
        side, level, option = np.unravel_index(sums.argmax(), sums.shape)
        if option != leaf:
            return Move(sums.max(), _branch(survey.question(row, levels[level]), side == 0, int(option), leaf))
    return None


def _rework(survey: Survey, node: Branch, units: Array, gains: Array) -> Iterator[Move]:
    """One of the branches alone, or another question between them, which may be a small step from this one."""
    either, values = np.zeros((len(gains), 2)), survey.values[:, units]
    for side, child in enumerate((node.yes, node.no)):
        either[units, side] = gains[units, classify(child, values)[1]]
        yield Move(either[:, side].sum(), child)
    for turned in _rotations(node):
        yield Move(gains[units, classify(turned, values)[1]].sum(), turned)
    for row, levels, sums in survey.cuts(units, either):
        for answer, totals in ((True, sums[0, :, 0] + sums[1, :, 1]), (False, sums[0, :, 1] + sums[1, :, 0])):
            tried = {best := int(totals.argmax())}
            if answer and row == node.question.variable and not node.question.categorical:
                now = int(np.searchsorted(levels, node.question.level, "right")) - 1
                tried |= {now - 1, now + 1, (now + best) // 2, (3 * now + best) // 4} & set(range(len(levels)))
            for level in sorted(tried):
                yield Move(totals[level], _branch(survey.question(row, levels[level]), answer, node.yes, node.no))


def _rotations(node: Branch) -> Iterator[Branch]:
    """The trees that ask a child's question first, and the node's own after one of its answers."""
    for answer, child, other in ((True, node.yes, node.no), (False, node.no, node.yes)):
        if isinstance(child, Branch):
            yield Branch(child.question, _branch(node.question, answer, child.yes, other), child.no)
            yield Branch(child.question, child.yes, _branch(node.question, answer, child.no, other))


def skeleton(node: Node) -> object:
    """What is left of a tree without its numeric limits."""
    if not isinstance(node, Branch):
        return node
    return node.question if node.question.categorical else node.question.variable, skeleton(node.yes), skeleton(node.no)


@kernel
def _tally(bins: Array, units: Array, gains: Array, count: int) -> tuple[Array, Array]:
    sums, counts = np.zeros((count, gains.shape[1])), np.zeros(count, np.int64)
    for unit in units:
        counts[bins[unit]] += 1
        for column in range(gains.shape[1]):
            sums[bins[unit], column] += gains[unit, column]
    return sums, counts
