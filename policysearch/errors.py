"""Errors that a user can act on, and the checks of settings that raise them."""

import difflib
import math
import sys
from collections.abc import Iterable
from numbers import Integral, Real


class PolicySearchError(Exception):
    """A fault in the input. Its message is one line that names the cause and the remedy.

    >>> try:
    ...     ps.Fire(stay_chance=2).build()
    ... except ps.PolicySearchError as error:
    ...     print(error)
    problem.stay_chance is 2; set it to a number of at least 0 and no more than 1.
    """


class NotConvergedError(PolicySearchError):
    """An iteration stopped before its values were as accurate as was asked.

    >>> fishery = ps.Fishery(grid_points=21, start=1.0)
    >>> ps.solve(fishery, ps.ValueIteration(max_iterations=1))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    policysearch.errors.NotConvergedError: ...
    """


class DivergedError(PolicySearchError):
    """Learned values have left the range that the rewards allow. A lower learning rate may help.

    Like the other errors, it is caught as a `PolicySearchError`:

    >>> issubclass(ps.DivergedError, ps.PolicySearchError)
    True
    """


class NoAnswerError(PolicySearchError):
    """A method has no answer at these settings. In a sweep that is a finding, and not a failure.

    Two states that allow no action in common cannot become one:

    >>> stay = {"left": np.diag([1.0, 0.0]), "right": np.diag([0.0, 1.0])}  # a row of zeros forbids the action
    >>> ps.reduce(ps.from_arrays(stay, np.ones(2), discount=0.9), k=1)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    policysearch.errors.NoAnswerError: ...
    """


def warn(message: str) -> None:
    """Tell the user of a fault that does not stop the run."""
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
        number = float(value)
        high_enough = number > low if above else number >= low
        low_enough = number < high if below else number <= high
        if math.isfinite(number) and high_enough and low_enough:
            return
    limits = []
    if low > -math.inf:
        limits.append(f" above {low:g}" if above else f" of at least {low:g}")
    if high < math.inf:
        limits.append(f" below {high:g}" if below else f" no more than {high:g}")
    raise PolicySearchError(f"{name} is {value!r}; set it to a number{' and'.join(limits)}.")


def check_numbers(
    name: str, values: object, count: int | None, low: float = -math.inf, high: float = math.inf
) -> list[float]:
    """Require and return a list of `count` numbers from `low` to `high`. With no `count`, one or more will do."""
    if not isinstance(values, list | tuple) or not values or (count and len(values) != count):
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
    """Require one of `choices`. The message reads "There is no {name} {value}", and suggests the nearest."""
    options = list(choices)
    if value not in options:
        raise PolicySearchError(f"There is no {name} {value!r}. {suggest(str(value), options)}")


def suggest(word: str, choices: Iterable[str], most: int = 20) -> str:
    """A sentence that offers the nearest of `choices` and lists them."""
    options = list(choices)
    listed = ", ".join(options[:most])
    if len(options) > most:
        listed += ", ..."
    nearest = difflib.get_close_matches(word, options, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}? Choose from: {listed}."
    return f"Choose from: {listed}."
