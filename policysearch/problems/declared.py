"""Variables and levers as users declare them: [low, high], or a list of categories."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from policysearch.core.text import as_labels
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError, suggest
from policysearch.formats.labels import check_distinct
from policysearch.numerics.compute import Array

COMPARED_WITH_A_WORD = re.compile(rb"""[=!]=\s*["'](yes|no|on|off)["']""", re.IGNORECASE)


def declared_variables(declared: Mapping[str, Any], setting: str = "variables") -> tuple[Variable, ...]:
    """From the problem's `setting`, which has [low, high] or a list of categories for each."""
    return tuple(_variable(str(name), values, f"problem.{setting}.{name}") for name, values in declared.items())


def _variable(name: str, values: Any, setting: str) -> Variable:
    if not isinstance(values, list | tuple) or not values:
        raise PolicySearchError(f"{setting} is {values!r}; give [low, high], or a list of categories.")
    is_range = len(values) == 2 and all(isinstance(x, Real) and not isinstance(x, bool) for x in values)
    if not is_range:
        categories = as_labels(values)
        check_distinct(categories, f"{name} value")
        return Variable.categorical(name, categories)
    low, high = values
    if not -math.inf < low <= high < math.inf:
        raise PolicySearchError(f"{setting} is {list(values)}; give finite limits, the lower first.")
    return Variable(name, low, high, whole=all(isinstance(x, int | np.integer) for x in values))


def declared_value(variable: Variable, value: Any, setting: str = "problem.start") -> float:
    """The user's value for a variable or lever, as arrays hold it."""
    (label,) = as_labels([value])
    if variable.categories:
        value = variable.categories.index(label) if label in variable.categories else None
    if not isinstance(value, Real) or is_impossible(variable, np.array(float(value))):
        choices = f" {suggest(label, variable.categories)}" if variable.categories else ""
        raise PolicySearchError(
            f"{setting}.{variable.name} is {label}; give it one of that variable's values.{choices}"
        )
    return float(value)


def is_impossible(variable: Variable, values: Array) -> Array:
    """Which of these values the variable cannot take."""
    if not variable.discrete:
        return ~np.isfinite(values)
    return (values < variable.low) | (values > variable.high) | (values != np.rint(values))


def check_yes_and_no(declared: Mapping[str, Sequence[Any]], settings: Mapping[str, Any], code: Iterable[Path]) -> None:
    """YAML reads yes, no, on and off as true and false, so a comparison with such a word would never match.

    Args:
        declared: the values of each variable or lever, by its name.
    """
    flags = [name for name, values in declared.items() if any(isinstance(value, bool) for value in values)]
    known = str([*declared.values(), settings])
    for file in code if flags else ():
        for word in COMPARED_WITH_A_WORD.findall(file.read_bytes()):
            if f"'{word.decode()}'" not in known:
                raise PolicySearchError(
                    f"{flags[0]} has the values true and false, which is how YAML reads yes, no, on and off, but "
                    f'{file.name} compares with the word "{word.decode()}"; put the words in quotes, as ["no", "yes"], '
                    "or use [0, 1]."
                )


def describe_kinds(variables: tuple[Variable, ...]) -> str:
    """How each was understood, since [0, 1] is whole and [0.0, 1.0] is not.

    >>> describe_kinds(declared_variables({"rate": [0.0, 1.0], "burn": [0, 1], "gear": ["net", "line"]}))
    'rate from 0 to 1, burn 0 or 1, gear net or line'
    """
    parts = []
    for variable in variables:
        if variable.categories:
            values = " or ".join(variable.categories)
        elif variable.whole and variable.high - variable.low == 1:
            values = f"{variable.low:g} or {variable.high:g}"
        else:
            values = f"from {variable.low:g} to {variable.high:g}{' in whole numbers' if variable.whole else ''}"
        parts.append(f"{variable.name} {values}")
    return ", ".join(parts)
