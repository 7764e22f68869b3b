"""A control rule in the user's own names and units."""

from collections.abc import Iterator, Sequence

import numpy as np

from policysearch.core.text import exact_number, plain_number
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array
from policysearch.policies.control_rule.layout import OFF, Output

RAMP = "ramp(x, a, b) is 0 at x = a and 1 at x = b: a straight line between them, and level beyond"


def describe_rule(
    levers: Sequence[Variable], variables: Sequence[Variable], outputs: Sequence[Output], theta: Array
) -> list[str]:
    lines: list[str] = []
    for row, lever in enumerate(levers):
        own = [output for output in outputs if output.row == row]
        if lever.categories:
            lines += _choices(lever, variables, own, theta)
        else:
            lines.append(_product(lever, variables, own[0], theta))
    has_ramps = any(" ramp(" in line for line in lines)
    return [*lines, RAMP] if has_ramps else lines


def in_plain_words(
    levers: Sequence[Variable], variables: Sequence[Variable], outputs: Sequence[Output], theta: Array
) -> list[str]:
    """A sentence for each lever, if every one is a single ramp or a constant. Otherwise nothing."""
    lines = []
    for output in outputs:
        lever = levers[output.row]
        read = [(v, first) for v, first in zip(variables, output.factors, strict=True) if _factor(v, theta[first:])]
        if lever.categories or len(read) > 1 or any(variable.categories for variable, _ in read):
            return []
        base, full = (
            plain_number(round(level) if lever.whole else level) for level in theta[[output.base, output.full]]
        )
        if not read or base == full:
            lines.append(f"Set {lever.name} to {full}.")
            continue
        variable, first = read[0]
        start, end = theta[first : first + 2]
        below, above = (base, full) if start <= end else (full, base)
        lines.append(
            f"Set {lever.name} to {below} while {variable.name} is at most {plain_number(min(start, end))}, and to "
            f"{above} above {plain_number(max(start, end))}."
            + (" In between, follow the straight line from the one to the other." if start != end else "")
        )
    return lines


def _product(lever: Variable, variables: Sequence[Variable], output: Output, theta: Array) -> str:
    base, full = theta[output.base], theta[output.full]
    factors = [_factor(variable, theta[first:]) for variable, first in zip(variables, output.factors, strict=True)]
    product = " x ".join(filter(None, factors))
    if not product or base == full:
        formula = exact_number(full)
    elif base == 0:
        formula = f"{exact_number(full)} x {product}"
    else:
        rise = exact_number(float(f"{abs(full - base):.12g}"))
        formula = f"{exact_number(base)} {'+' if full > base else '-'} {rise} x {product}"
    return f"{lever.name} = {formula}{', to the nearest whole number' if lever.whole else ''}"


def _factor(variable: Variable, parameters: Array) -> str:
    """It is empty where the factor is always 1."""
    if not variable.categories:
        start, end = parameters[:2]
        if start == end:
            return "" if start == OFF else f"(1 if {variable.name} > {_bare(start)}, else 0)"
        return f"ramp({variable.name}, {_bare(start)}, {_bare(end)})"
    factors = parameters[: len(variable.categories)]
    if (factors == 1).all():
        return ""
    cases = []
    for factor in dict.fromkeys(factors[factors != 1].tolist()):
        names = np.array(variable.categories, object)[factors == factor]
        cases.append(f"{exact_number(factor)} if {variable.name} is {' or '.join(names)}")
    otherwise = ", else 1" if (factors == 1).any() else ""
    return f"({', '.join(cases)}{otherwise})"


def _choices(lever: Variable, variables: Sequence[Variable], outputs: Sequence[Output], theta: Array) -> Iterator[str]:
    """The categories in the order in which they are tried, from the last to the first."""
    lead = ""
    for output in reversed(outputs):
        conditions = [_condition(v, theta[first:]) for v, first in zip(variables, output.factors, strict=True)]
        if not theta[output.full] or None in conditions:
            continue
        choice = f"{lead}{lever.name} = {lever.categories[output.category]}"
        if not any(conditions):
            yield choice
            return
        yield f"{choice} if {' and '.join(filter(None, conditions))}"
        lead = "otherwise "
    yield f"{lead}{lever.name} = {lever.categories[0]}"


def _condition(variable: Variable, parameters: Array) -> str | None:
    """It is empty if it always holds, and None if it never does."""
    if not variable.categories:
        start, end = parameters[:2]
        if start == OFF:
            return ""
        return f"{variable.name} {'>' if start == end else '<='} {exact_number(end)}"
    passing = np.array(variable.categories, object)[parameters[: len(variable.categories)] > 0]
    if len(passing) == len(variable.categories):
        return ""
    return f"{variable.name} is {' or '.join(passing)}" if len(passing) else None


def _bare(value: float) -> str:
    """Without separators, which would be read as those of a ramp's arguments."""
    return exact_number(value).replace(",", "")
