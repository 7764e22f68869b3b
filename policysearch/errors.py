"""Errors that a user can act on, and the checks of settings that raise them."""

import difflib
import math
import sys
from collections.abc import Iterable
from numbers import Integral, Real


class PolicySearchError(Exception):
    """A fault in the input. Its message is one line that names the cause and the remedy."""


class NotConvergedError(PolicySearchError):
    """An iteration stopped before its values were as accurate as was asked."""


class DivergedError(PolicySearchError):
    """Learned values have left the range that the rewards allow."""


class NoAnswerError(PolicySearchError):
    """A method has no answer at these settings. In a sweep that is a finding, and not a failure."""


def warn(message: str) -> None:
    """Report a mishap that costs nothing else."""
    print(f"warning: {message}", file=sys.stderr)


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    above: bool = False,
    below: bool = False,
) -> None:
    """Require a finite number from `low` to `high`; `above` and `below` exclude those ends."""
    if isinstance(value, Real) and not isinstance(value, bool):
        x = float(value)
        if math.isfinite(x) and (x > low if above else x >= low) and (x < high if below else x <= high):
            return
    limits = []
    if low > -math.inf:
        limits.append(f" {'above' if above else 'of at least'} {low:g}")
    if high < math.inf:
        limits.append(f" {'below' if below else 'no more than'} {high:g}")
    raise PolicySearchError(f"{name} is {value!r}; set it to a number{' and'.join(limits)}.")


def check_numbers(
    name: str, values: object, count: int | None, low: float = -math.inf, high: float = math.inf
) -> list[float]:
    """Require a list of `count` such numbers, or for None of at least one."""
    if not isinstance(values, list | tuple) or not values or len(values) != (count or len(values)):
        raise PolicySearchError(
            f"{name} is {values!r}; set it to a list of {count or 'one or more'} numbers in [brackets]."
        )
    for value in values:
        check_number(f"An entry of {name}", value, low, high)
    return [float(value) for value in values]


def check_count(name: str, value: object, low: int = 1, high: int | None = None) -> int:
    """Require a whole number, which may be written as 1e6, and return it as an int."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= low and (high is None or count <= high):
            return count
    limits = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise PolicySearchError(f"{name} is {value!r}; set it to a whole number {limits}.")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    options = list(choices)
    if value not in options:
        raise PolicySearchError(f"There is no {name} {value!r}. {suggest(str(value), options)}")


def suggest(word: str, choices: Iterable[str], most: int = 20) -> str:
    """A sentence that offers the nearest of `choices` and lists them."""
    options = list(choices)
    near = difflib.get_close_matches(word, options, n=1)
    listed = ", ".join(options[:most]) + (", ..." if len(options) > most else "")
    return (f"Did you mean {near[0]!r}? " if near else "") + f"Choose from: {listed}."
