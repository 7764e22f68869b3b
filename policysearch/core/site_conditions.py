"""What readable rules may ask about a site, in the user's own names and units."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from policysearch.core.network import Sites
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array

if TYPE_CHECKING:
    from policysearch.core.sites import SiteProblem

MOST_PRODUCTS = 12  # of a variable and an attribute
MOST_CATEGORIES = 20  # of a text attribute that rules may ask about


class SiteReading(NamedTuple):
    """A quantity that a ranger can read at each site.

    Attributes:
        read: from a batch of states to its values, in an array that broadcasts to (sites, episodes).
        for_trees: whether `reduce` asks about it too. Its time grows with their number, since it tries every limit.

    >>> weeds_in_all = SiteReading(ps.Variable("weeds in all", 0, 6), lambda states: states.sum(axis=0))
    >>> weeds_in_all.read(np.array([[1], [3]])).tolist()
    [4]
    """

    variable: Variable
    read: Callable[[Array], Array]
    for_trees: bool = True


def default_readings(problem: "SiteProblem") -> list[SiteReading]:
    """Variables and attributes, the shared variables, sums over the links and over all sites, and products."""
    own = [SiteReading(v, partial(_row_of, problem.observe_sites, row)) for row, v in enumerate(problem.site_variables)]
    shared = [
        SiteReading(v, partial(_row_of, problem.observe_shared, row)) for row, v in enumerate(problem.shared_variables)
    ]
    sums = [total for reading in own for amount in _amounts(reading) for total in _sums(amount, problem.sites)]
    attributes = attribute_readings(problem.sites)
    pairs = [pair for pair in product(own, attributes) if not any(each.variable.categories for each in pair)]
    products = [_product(*pair) for pair in pairs[:MOST_PRODUCTS]]
    return distinct([*own, *shared, *attributes, *sums, *products])


def attribute_readings(sites: Sites) -> list[SiteReading]:
    """The attributes that are numbers, or that have few categories."""
    readings = []
    for name, column in sites.attributes.items():
        if column.dtype.kind in "biuf":
            readings.append(fixed_reading(name, column))
            continue
        categories, codes = np.unique(column.astype(str), return_inverse=True)
        if len(categories) <= MOST_CATEGORIES:
            variable = Variable.categorical(name, tuple(categories.tolist()))
            readings.append(SiteReading(variable, partial(_constant, codes.reshape(column.shape))))
    return readings


def fixed_reading(name: str, column: Array) -> SiteReading:
    """Numbers (sites, 1) that no state changes."""
    return SiteReading(Variable(name, float(column.min()), float(column.max())), partial(_constant, column))


def distinct(readings: list[SiteReading]) -> list[SiteReading]:
    """Rules name what they read, so of several with one name only the first is kept."""
    by_name: dict[str, SiteReading] = {}
    for reading in readings:
        by_name.setdefault(reading.variable.name, reading)
    return list(by_name.values())


def _amounts(reading: SiteReading) -> Iterator[SiteReading]:
    """What can be added up: a numeric variable itself, or whether a site is in each category but the first."""
    variable = reading.variable
    if not variable.categories:
        yield reading
    for code, category in enumerate(variable.categories[1:MOST_CATEGORIES], start=1):
        name = category if category == variable.name else f"{variable.name} {category}"
        yield SiteReading(Variable(name, 0, 1, whole=True), partial(_equals, reading.read, code))


def _sums(amount: SiteReading, sites: Sites) -> Iterator[SiteReading]:
    variable = amount.variable
    count = len(sites)
    in_all = Variable(f"{variable.name} in all", count * variable.low, count * variable.high, whole=variable.whole)
    yield SiteReading(in_all, lambda states: amount.read(states).sum(axis=0), for_trees=False)
    if sites.links.nnz:
        weights = np.append(sites.links.sum(axis=1), 0)
        ends = np.outer(weights, [variable.low, variable.high])
        is_whole = variable.whole and not (sites.links.data % 1).any()
        around = Variable(f"{variable.name} around", float(ends.min()), float(ends.max()), whole=is_whole)
        yield SiteReading(around, lambda states: sites.around(amount.read(states)), for_trees=False)


def _product(one: SiteReading, other: SiteReading) -> SiteReading:
    """Such as fuel x value, which is what a site has at stake."""
    ends = np.outer([one.variable.low, one.variable.high], [other.variable.low, other.variable.high])
    variable = Variable(f"{one.variable.name} x {other.variable.name}", float(ends.min()), float(ends.max()))
    return SiteReading(variable, lambda states: one.read(states) * other.read(states), for_trees=False)


def _row_of(observe: Callable[[Array], Array], row: int, states: Array) -> Array:
    return observe(states)[row]


def _equals(read: Callable[[Array], Array], code: int, states: Array) -> Array:
    return read(states) == code


def _constant(column: Array, states: Array) -> Array:
    return column
