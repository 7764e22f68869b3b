"""Decision trees over named variables, and their form as JSON.

A tree classifies *units*, which are states or the sites of states. `values` is an array (variables, units).
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from policysearch.core.variables import Variable
from policysearch.errors import check_choice
from policysearch.numerics.compute import Array
from policysearch.policies.conditions import Conditions, Question, condition_to_json, conditions_from_json


class Branch(NamedTuple):
    question: Question
    yes: "Node"
    no: "Node"


Node = Branch | int  # a leaf is the number of its action
Route = Conditions  # the answers that lead to a node


def leaves(node: Node, route: Route = ()) -> Iterator[tuple[Route, int]]:
    """Each leaf's route and action, "yes" before "no"."""
    if isinstance(node, Branch):
        yield from leaves(node.yes, (*route, (node.question, True)))
        yield from leaves(node.no, (*route, (node.question, False)))
    else:
        yield route, node


def count_leaves(node: Node) -> int:
    return count_leaves(node.yes) + count_leaves(node.no) if isinstance(node, Branch) else 1


def visit(node: Node, values: Array, units: Array, route: Route = ()) -> Iterator[tuple[Route, Node, Array]]:
    """Every node, with those of the `units` (columns of `values`) that reach it."""
    yield route, node, units
    if isinstance(node, Branch):
        yes = node.question.ask(values, units)
        yield from visit(node.yes, values, units[yes], (*route, (node.question, True)))
        yield from visit(node.no, values, units[~yes], (*route, (node.question, False)))


def classify(tree: Node, values: Array) -> tuple[Array, Array]:
    """For each column of `values`, the number of its leaf and that leaf's action."""
    numbers = np.empty(values.shape[1], np.int32)
    actions: list[int] = []
    for _, node, units in visit(tree, values, np.arange(len(numbers))):
        if not isinstance(node, Branch):
            numbers[units] = len(actions)
            actions.append(node)
    return numbers, np.array(actions)[numbers]


def to_json(node: Node, variables: Sequence[Variable], actions: Sequence[str]) -> Any:
    """A leaf as its action's name, and a branch as a dict with "variable", "is" or "at_most", "yes" and "no"."""
    if not isinstance(node, Branch):
        return actions[node]
    record = condition_to_json((node.question, True), variables)
    record["yes"] = to_json(node.yes, variables, actions)
    record["no"] = to_json(node.no, variables, actions)
    return record


def from_json(record: Any, variables: Sequence[Variable], actions: Sequence[str]) -> Node:
    """The inverse of `to_json`."""
    if isinstance(record, str):
        check_choice("action", record, actions)
        return actions.index(record)
    asked = {key: value for key, value in record.items() if key not in ("yes", "no")}
    ((question, _),) = conditions_from_json(asked, variables)
    yes = from_json(record["yes"], variables, actions)
    no = from_json(record["no"], variables, actions)
    return Branch(question, yes, no)
