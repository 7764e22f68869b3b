"""Small changes to a decision tree, each with an estimate of what it gains.

`gains` (units, options) is what each unit would gain from each option. `tree_splits` explains those two words.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from policysearch.abstraction.tree_splits import Splits, Survey, evenly_spaced
from policysearch.numerics.compute import Array
from policysearch.policies.conditions import Question
from policysearch.policies.trees import Branch, Node, Route, classify, visit

OTHER_OPTIONS = 4  # tried for a leaf
CORNER_LEVELS = 12  # of the first of two questions that are added at once


class Move(NamedTuple):
    gain: float
    tree: Node


def moves(survey: Survey, tree: Node, gains: Array) -> Iterator[Move]:
    """Trees that differ from this one at one node, each with its units' total gain over their present options."""
    all_units = np.arange(len(gains))
    present_gains = gains[all_units, _options(tree, survey.values)]
    gains = gains - present_gains[:, None]
    for route, node, units in visit(tree, survey.values, all_units):
        if isinstance(node, Branch):
            changes = list(_branch_moves(survey, node, units, gains))
        else:
            changes = list(_leaf_moves(survey, node, units, gains))
        changes += _insertions(survey, node, units, gains)
        for gain, subtree in changes:
            yield Move(gain, _replace(tree, route, subtree))


def nudges(survey: Survey, tree: Node) -> Iterator[Node]:
    """The trees in which one numeric limit has moved to the next level."""
    no_units = np.arange(0)
    for route, node, _ in visit(tree, survey.values, no_units):
        if not isinstance(node, Branch) or node.question.categorical:
            continue
        row = node.question.variable
        levels = survey.levels[row][:-1]  # the last would part nothing
        present = _level_index(levels, node.question)
        for index in (present + 1, present - 1):
            if 0 <= index < len(levels):
                nudged = node._replace(question=survey.question(row, levels[index]))
                yield _replace(tree, route, nudged)


def tidy(node: Node, values: Array, units: Array) -> Node:
    """The same decisions without the questions that make no difference."""
    if not isinstance(node, Branch):
        return node
    answers = node.question.ask(values, units)
    if not answers.any():
        return tidy(node.no, values, units)
    if answers.all():
        return tidy(node.yes, values, units)
    yes = tidy(node.yes, values, units[answers])
    no = tidy(node.no, values, units[~answers])
    return yes if yes == no else Branch(node.question, yes, no)


def skeleton(node: Node) -> object:
    """What is left of a tree without its numeric limits."""
    if not isinstance(node, Branch):
        return node
    question = node.question if node.question.categorical else node.question.variable
    return question, skeleton(node.yes), skeleton(node.no)


def _options(tree: Node, values: Array) -> Array:
    """The option that the tree gives each column of `values`."""
    _, options = classify(tree, values)
    return options


def _level_index(levels: Array, question: Question) -> int:
    """The place of the last level that a numeric question answers with yes."""
    return int(np.searchsorted(levels, question.level, "right")) - 1


def _replace(node: Node, route: Route, new: Node) -> Node:
    """The tree with `new` at the end of the route."""
    if not route or not isinstance(node, Branch):
        return new
    _, answer = route[0]
    if answer:
        return Branch(node.question, _replace(node.yes, route[1:], new), node.no)
    return Branch(node.question, node.yes, _replace(node.no, route[1:], new))


def _branch(question: Question, answer: bool, then: Node, otherwise: Node) -> Branch:
    """The branch that leads to `then` on this answer."""
    return Branch(question, then, otherwise) if answer else Branch(question, otherwise, then)


def _insertions(survey: Survey, node: Node, units: Array, gains: Array) -> Iterator[Move]:
    """A new question before the node, one of whose answers leads to a new leaf."""
    for row, levels, sums in survey.splits(units, gains):
        sums[np.abs(sums) < 1e-14] = -np.inf  # it would change nothing
        for answer, table in zip((True, False), sums, strict=True):
            index, option = divmod(int(table.argmax()), table.shape[1])
            gain = table[index, option]
            if np.isfinite(gain):
                question = survey.question(row, levels[index])
                yield Move(gain, _branch(question, answer, then=option, otherwise=node))


def _leaf_moves(survey: Survey, leaf: int, units: Array, gains: Array) -> Iterator[Move]:
    """Another option for a leaf, a question with two new leaves, or a new leaf for a corner of it."""
    totals = gains[units].sum(axis=0)
    for option in np.argsort(-totals, kind="stable")[:OTHER_OPTIONS]:
        yield Move(totals[option], int(option))
    for splits in survey.splits(units, gains):
        split_gains = splits.sums.max(axis=2).sum(axis=0)  # with the best option on either side
        index = split_gains.argmax()
        yes, no = splits.sums[:, index].argmax(axis=1).tolist()
        yield Move(split_gains[index], Branch(survey.question(splits.row, splits.levels[index]), yes, no))

        corners = list(_corners(survey, leaf, units, gains, splits))
        if corners:
            yield max(corners, key=lambda move: move.gain)


def _corners(survey: Survey, leaf: int, units: Array, gains: Array, splits: Splits) -> Iterator[Move]:
    """A new leaf behind two questions, of which the first is one of `splits`."""
    for level in evenly_spaced(splits.levels, CORNER_LEVELS).tolist():
        question = survey.question(splits.row, level)
        answers = question.ask(survey.values, units)
        for answer in (True, False):
            inner = _best_insertion(survey, leaf, units[answers == answer], gains)
            if inner is not None:
                yield Move(inner.gain, _branch(question, answer, then=inner.tree, otherwise=leaf))


def _best_insertion(survey: Survey, leaf: int, units: Array, gains: Array) -> Move | None:
    """The question that best parts some of a leaf's units off for another option, if one does."""
    candidates = list(survey.splits(units, gains))
    if not candidates:
        return None
    row, levels, sums = max(candidates, key=lambda splits: splits.sums.max())
    side, index, option = np.unravel_index(sums.argmax(), sums.shape)
    if option == leaf:
        return None
    question = survey.question(row, levels[index])
    return Move(sums.max(), _branch(question, side == 0, then=int(option), otherwise=leaf))


def _branch_moves(survey: Survey, node: Branch, units: Array, gains: Array) -> Iterator[Move]:
    """One of the children alone, a rotation, or another question between the children."""
    values = survey.values[:, units]
    child_gains = np.zeros((len(gains), 2))  # of sending each unit to the yes child, and to the no child
    for side, child in enumerate((node.yes, node.no)):
        child_gains[units, side] = gains[units, _options(child, values)]
        yield Move(child_gains[:, side].sum(), child)
    for rotated in _rotations(node):
        yield Move(gains[units, _options(rotated, values)].sum(), rotated)
    yield from _other_questions(survey, node, units, child_gains)


def _other_questions(survey: Survey, node: Branch, units: Array, child_gains: Array) -> Iterator[Move]:
    """The best question about each variable, with the children either way round, and steps from the present one."""
    for row, levels, (yes_sums, no_sums) in survey.splits(units, child_gains):
        in_order = yes_sums[:, 0] + no_sums[:, 1]
        swapped = yes_sums[:, 1] + no_sums[:, 0]
        for answer, totals in ((True, in_order), (False, swapped)):
            best = int(totals.argmax())
            indices = {best}
            if answer and row == node.question.variable and not node.question.categorical:
                present = _level_index(levels, node.question)
                steps = (present - 1, present + 1, (present + best) // 2, (3 * present + best) // 4)
                indices.update(index for index in steps if 0 <= index < len(levels))
            for index in sorted(indices):
                question = survey.question(row, levels[index])
                yield Move(totals[index], _branch(question, answer, then=node.yes, otherwise=node.no))


def _rotations(node: Branch) -> Iterator[Branch]:
    """The trees that ask a child's question first, and the node's own after one of its answers."""
    for answer, child, other in ((True, node.yes, node.no), (False, node.no, node.yes)):
        if isinstance(child, Branch):
            yield Branch(child.question, _branch(node.question, answer, child.yes, other), child.no)
            yield Branch(child.question, child.yes, _branch(node.question, answer, child.no, other))
