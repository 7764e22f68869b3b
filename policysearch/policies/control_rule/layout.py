"""What the parameters of a control rule are, and the factors that they give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.policy import Parameter
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array, kernel

OFF = -1e30  # both ends of a ramp that has no effect, as every value lies above it


class Output(NamedTuple):
    """What one product sets: a numeric lever, or whether a categorical one takes one of its categories but the first.

    Attributes:
        row: of its lever.
        option: its row among the scores.
        category: its position, or 0 for a numeric lever.
        base, full: the positions in θ of the output's values where the product is 0 and 1.
        factors: the position in θ of each variable's first parameter.
    """

    row: int
    option: int
    category: int
    base: int
    full: int
    factors: list[int]


def lay_out(space: Levers, variables: Sequence[Variable]) -> tuple[list[Output], list[Parameter]]:
    """A numeric variable has the ends `from` and `to` of its ramp, and a categorical one a factor for each category."""
    outputs = []
    parameters: list[Parameter] = []
    for row, (lever, options) in enumerate(zip(space.levers, space.option_rows, strict=True)):
        for category in range(1, len(lever.categories)) if lever.categories else [0]:
            name = f"{lever.name}.{lever.categories[category]}" if category else lever.name
            base = len(parameters)
            if category:
                parameters += [Parameter(f"{name}.base", 0, 0, 0), Parameter(f"{name}.full", 0, 0, 1)]
            else:
                resting = float(space.resting[row, 0])
                parameters += [Parameter(f"{name}.{end}", resting, lever.low, lever.high) for end in ("base", "full")]
            factors = []
            for variable in variables:
                factors.append(len(parameters))
                parameters += _factor_parameters(f"{name}.{variable.name}", variable)
            outputs.append(Output(row, options.start + category, category, base, base + 1, factors))
    return outputs, parameters


def _factor_parameters(name: str, variable: Variable) -> list[Parameter]:
    if variable.categories:
        return [Parameter(f"{name}.{category}", 1, 0, 1) for category in variable.categories]
    return [Parameter(f"{name}.{end}", OFF, OFF, -OFF) for end in ("from", "to")]


@kernel
def factors_of(values: Array, thetas: Array, owners: Array, positions: Array, is_categorical: Array) -> Array:
    """(outputs, variables, episodes), each from 0 to 1. A ramp whose ends are equal steps up just above them.

    Args:
        values: (variables, episodes).
        thetas: (policies, parameters), of which `owners` picks one for each episode.
        positions: (outputs, variables), as in `Output.factors`.
    """
    factors = np.empty((len(positions), len(values), len(owners)))
    for output, variable in np.ndindex(positions.shape):
        first = positions[output, variable]
        for e in range(len(owners)):
            x = values[variable, e]
            if is_categorical[variable]:
                factor = thetas[owners[e], first + int(x)]
            else:
                start = thetas[owners[e], first]
                end = thetas[owners[e], first + 1]
                step = 1.0 if x > start else 0.0
                factor = min(max((x - start) / (end - start), 0.0), 1.0) if start != end else step
            factors[output, variable, e] = factor
    return factors


@kernel
def settings_of(factors: Array, thetas: Array, owners: Array, targets: Array, n_levers: int) -> Array:
    """(levers, episodes), from the result of `factors_of`. A category is taken if none of its numbers is 0.

    Args:
        targets: (outputs, 4), each one's `row`, `category`, `base` and `full`.
    """
    settings = np.zeros((n_levers, len(owners)))
    for output in range(len(targets)):
        row, category, base, full = targets[output]
        for e in range(len(owners)):
            product = 1.0
            for variable in range(factors.shape[1]):
                product *= factors[output, variable, e]
            if not category:
                settings[row, e] = thetas[owners[e], base] * (1 - product) + thetas[owners[e], full] * product
            elif thetas[owners[e], full] * product > 0:
                settings[row, e] = category
    return settings
