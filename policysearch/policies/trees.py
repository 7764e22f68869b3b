"""Decision trees over named variables, as JSON and as sentences.

A tree classifies *units*, which are states or the sites of states. `values` is an array (variables, units).
"""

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
        """The answer for each of these columns of `values`."""
        asked = values[self.variable].take(units)
        return asked == self.level if self.categorical else asked <= self.level


class Branch(NamedTuple):
    question: Question
    yes: "Node"
    no: "Node"


Node = Branch | int  # a leaf is the number of its action
Route = tuple[tuple[Question, bool], ...]  # the answers that lead to a node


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
    variable = variables[node.question.variable]
    record: dict[str, Any] = {"variable": variable.name}
    if variable.categories:
        record["is"] = variable.categories[int(node.question.level)]
    else:
        record["at_most"] = node.question.level
    record["yes"] = to_json(node.yes, variables, actions)
    record["no"] = to_json(node.no, variables, actions)
    return record


def from_json(record: Any, variables: Sequence[Variable], actions: Sequence[str]) -> Node:
    """The inverse of `to_json`."""
    if isinstance(record, str):
        check_choice("action", record, actions)
        return actions.index(record)
    names = [variable.name for variable in variables]
    check_choice("state variable", record["variable"], names)
    row = names.index(record["variable"])
    categories = variables[row].categories
    if categories:
        check_choice(f"category of {names[row]} called", record["is"], categories)
        question = Question(row, categories.index(record["is"]), categorical=True)
    else:
        question = Question(row, float(record["at_most"]))
    yes = from_json(record["yes"], variables, actions)
    no = from_json(record["no"], variables, actions)
    return Branch(question, yes, no)


def condition(route: Route, variables: Sequence[Variable]) -> str:
    """The answers in words, those about one variable merged."""
    parts = []
    for row in dict.fromkeys(question.variable for question, _ in route):
        answers = [(question.level, answer) for question, answer in route if question.variable == row]
        yes = [level for level, answer in answers if answer]
        no = [level for level, answer in answers if not answer]
        describe = _describe_categories if variables[row].categories else _describe_interval
        parts.append(describe(variables[row], yes, no))
    return " and ".join(parts)


def _describe_categories(variable: Variable, yes: list[float], no: list[float]) -> str:
    """A categorical variable that is the category in `yes`, if any, and none of those in `no`."""
    categories = variable.categories
    if yes:
        return f"{variable.name} is {categories[int(yes[0])]}"
    remaining = [category for code, category in enumerate(categories) if code not in no]
    if len(remaining) == 1:
        return f"{variable.name} is {remaining[0]}"
    negation = "neither" if len(no) > 1 else "not"
    ruled_out = " nor ".join(categories[int(code)] for code in no)
    return f"{variable.name} is {negation} {ruled_out}"


def _describe_interval(variable: Variable, yes: list[float], no: list[float]) -> str:
    """A numeric variable that is at most each level in `yes`, and above each in `no`."""
    if not yes:
        return f"{variable.name} > {exact_number(max(no))}"
    upper = min(yes)
    if no:
        return f"{exact_number(max(no))} < {variable.name} <= {exact_number(upper)}"
    relation = "=" if upper == variable.low else "<="
    return f"{variable.name} {relation} {exact_number(upper)}"
