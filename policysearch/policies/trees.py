"""Decision trees over named variables, as JSON and as sentences."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from policysearch.core.text import exact_number
from policysearch.core.variables import Variable
from policysearch.errors import check_choice
from policysearch.numerics.compute import Array


class Question(NamedTuple):
    """Is the variable at most `level`, or, if it is categorical, is it that category?"""

    variable: int
    level: float
    categorical: bool = False

    def ask(self, values: Array, units: Array) -> Array:
        read = values[self.variable].take(units)
        return read == self.level if self.categorical else read <= self.level


class Branch(NamedTuple):
    question: Question
    yes: "Node"
    no: "Node"


Node = Branch | int  # a leaf is the number of its action
Route = tuple[tuple[Question, bool], ...]  # the answers that lead to a node


def leaves(node: Node, route: Route = ()) -> Iterator[tuple[Route, int]]:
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
    numbers, actions = np.empty(values.shape[1], np.int32), list[int]()
    for _, node, units in visit(tree, values, np.arange(len(numbers))):
        if not isinstance(node, Branch):
            numbers[units] = len(actions)
            actions.append(node)
    return numbers, np.array(actions)[numbers]


def to_json(node: Node, variables: Sequence[Variable], actions: Sequence[str]) -> Any:
    if not isinstance(node, Branch):
        return actions[node]
    variable, level = variables[node.question.variable], node.question.level
    test = {"is": variable.categories[int(level)]} if variable.categories else {"at_most": level}
    yes, no = (to_json(child, variables, actions) for child in (node.yes, node.no))
    return {"variable": variable.name, **test, "yes": yes, "no": no}


def from_json(record: Any, variables: Sequence[Variable], actions: Sequence[str]) -> Node:
    if isinstance(record, str):
        check_choice("action", record, actions)
        return actions.index(record)
    names = [variable.name for variable in variables]
    check_choice("state variable", record["variable"], names)
    row = names.index(record["variable"])
    if categories := variables[row].categories:
        check_choice(f"category of {names[row]} called", record["is"], categories)
    question = Question(
        row, categories.index(record["is"]) if categories else float(record["at_most"]), bool(categories)
    )
    return Branch(question, from_json(record["yes"], variables, actions), from_json(record["no"], variables, actions))


def condition(route: Route, variables: Sequence[Variable]) -> str:
    """The answers in words, those about one variable merged."""
    parts = []
    for row in dict.fromkeys(question.variable for question, _ in route):
        name, categories = variables[row].name, variables[row].categories
        yes, no = ([q.level for q, answer in route if q.variable == row and answer == side] for side in (True, False))
        if categories:
            left = [categories[int(yes[0])]] if yes else [c for i, c in enumerate(categories) if i not in no]
            ruled_out = " nor ".join(categories[int(level)] for level in no)
            negation = "neither" if len(no) > 1 else "not"
            parts.append(f"{name} is {left[0]}" if len(left) == 1 else f"{name} is {negation} {ruled_out}")
        elif yes and no:
            parts.append(f"{exact_number(max(no))} < {name} <= {exact_number(min(yes))}")
        elif yes:
            parts.append(f"{name} {'=' if min(yes) == variables[row].low else '<='} {exact_number(min(yes))}")
        else:
            parts.append(f"{name} > {exact_number(max(no))}")
    return " and ".join(parts)
