"""Conditions on named variables: how trees and lists of rules hold them, save them and put them into words."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from policysearch.core.text import as_labels, exact_number
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError, check_choice, check_number
from policysearch.numerics.compute import Array

# What a file calls each kind of condition, by whether its variable is categorical and by its answer.
RELATIONS = {(False, True): "at_most", (False, False): "above", (True, True): "is", (True, False): "is_not"}


class Question(NamedTuple):
    """Is the variable at most `level`, or, if it is categorical, is it that category?"""

    variable: int
    level: float
    categorical: bool = False

    def ask(self, values: Array, units: Array) -> Array:
        """The answer for each of these columns of `values`, which has a row for each variable."""
        asked = values[self.variable].take(units)
        return asked == self.level if self.categorical else asked <= self.level


Condition = tuple[Question, bool]  # a question, and the answer that it must have
Conditions = tuple[Condition, ...]  # which must all hold


def tightest(conditions: Conditions, variables: Sequence[Variable]) -> Conditions | None:
    """The same conditions in a fixed order, without those that others imply. None if they cannot all hold."""
    kept: list[Condition] = []
    for row in sorted({question.variable for question, _ in conditions}):
        yes, no = _levels(conditions, row)
        categories = variables[row].categories
        if categories:
            possible = [code for code in range(len(categories)) if code not in no and set(yes) <= {code}]
            if not possible:
                return None
            yes, no = (possible, []) if len(possible) == 1 else ([], sorted(set(no)))  # type: ignore[assignment]
        else:
            yes, no = sorted(yes)[:1], sorted(no)[-1:]
            if yes and no and yes <= no:
                return None
        kept += [(Question(row, level, bool(categories)), False) for level in no]
        kept += [(Question(row, level, bool(categories)), True) for level in yes]
    return tuple(kept)


def _levels(conditions: Conditions, row: int) -> tuple[list[float], list[float]]:
    """Of the questions about one variable that must be answered yes, and of those that must be answered no."""
    own = [(question.level, answer) for question, answer in conditions if question.variable == row]
    return [level for level, answer in own if answer], [level for level, answer in own if not answer]


# Files


def condition_to_json(condition: Condition, variables: Sequence[Variable]) -> dict[str, Any]:
    """A dict with "variable", and one of "at_most", "above", "is" and "is_not"."""
    question, answer = condition
    variable = variables[question.variable]
    level = variable.categories[int(question.level)] if question.categorical else question.level
    return {"variable": variable.name, RELATIONS[question.categorical, answer]: level}


def conditions_from_json(record: Any, variables: Sequence[Variable]) -> Conditions:
    """The inverse of `condition_to_json`. A range may have both of its limits in one dict."""
    if not isinstance(record, Mapping) or "variable" not in record or len(record) < 2:
        raise PolicySearchError(
            f"{record!r} is no condition; write one as {{variable: NAME, above: 3}}, or with at_most, is or is_not."
        )
    row = variable_row(record["variable"], variables)
    variable = variables[row]
    categorical = bool(variable.categories)
    answers = {RELATIONS[categorical, answer]: answer for answer in (True, False)}
    conditions: list[Condition] = []
    for relation, level in record.items():
        if relation == "variable":
            continue
        check_choice(f"condition on {variable.name} called", relation, answers)
        if categorical:
            conditions += _category_conditions(row, variable, level, answers[relation])
        else:
            check_number(f"The limit on {variable.name}", level)
            conditions.append((Question(row, float(level)), answers[relation]))
    return tuple(conditions)


def _category_conditions(row: int, variable: Variable, named: Any, answer: bool) -> list[Condition]:
    """The variable is, or is not, a category or one of a list of them."""
    labels = as_labels(named if isinstance(named, list) else [named])
    for label in labels:
        check_choice(f"category of {variable.name} called", label, variable.categories)
    if answer and len(labels) != 1:
        labels = tuple(category for category in variable.categories if category not in labels)
        answer = False
    return [(Question(row, variable.categories.index(label), categorical=True), answer) for label in labels]


def variable_row(name: Any, variables: Sequence[Variable]) -> int:
    names = [variable.name for variable in variables]
    check_choice("state variable", str(name), names)
    return names.index(str(name))


# Words


def in_words(conditions: Conditions, variables: Sequence[Variable]) -> str:
    """The conditions as a phrase, those about one variable merged.

    >>> in_words(((Question(0, 3), False), (Question(0, 9), True)), [Variable("deer", 0, 40)])
    '3 < deer <= 9'
    >>> neither = ((Question(1, 0, True), False), (Question(1, 1, True), False))
    >>> soil = Variable("soil", 0, 3, categories=tuple("abcd"))
    >>> in_words(((Question(0, 3), False), *neither), [Variable("deer", 0, 40), soil])
    'deer > 3 and (soil is c or d)'
    """
    parts = []
    for row in dict.fromkeys(question.variable for question, _ in conditions):
        describe = _describe_categories if variables[row].categories else _describe_interval
        parts.append(describe(variables[row], *_levels(conditions, row)))
    if len(parts) > 1:
        parts = [f"({part})" if " or " in part else part for part in parts]
    return " and ".join(parts)


def _describe_categories(variable: Variable, yes: list[float], no: list[float]) -> str:
    """A categorical variable that is the category in `yes`, if any, and none of those in `no`."""
    categories = variable.categories
    if yes:
        return f"{variable.name} is {categories[int(yes[0])]}"
    remaining = [category for code, category in enumerate(categories) if code not in no]
    if len(remaining) <= len(no):
        return f"{variable.name} is {' or '.join(remaining)}"
    negation = "neither" if len(no) > 1 else "not"
    ruled_out = " nor ".join(categories[int(code)] for code in no)
    return f"{variable.name} is {negation} {ruled_out}"


def _describe_interval(variable: Variable, yes: list[float], no: list[float]) -> str:
    """A numeric variable that is at most each level in `yes`, and above each in `no`."""
    if not yes:
        return f"{variable.name} > {exact_number(max(no))}"
    upper = min(yes)
    is_one_value = variable.whole and upper % 1 == 0 and upper - 1 in no
    if no and not is_one_value:
        return f"{exact_number(max(no))} < {variable.name} <= {exact_number(upper)}"
    relation = "=" if is_one_value or upper == variable.low else "<="
    return f"{variable.name} {relation} {exact_number(upper)}"
