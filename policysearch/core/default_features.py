"""The features of a site problem that has none of its own."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import combinations, product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.random import Draws, Stream
from policysearch.core.site_features import BASE, SiteFeatures, Weight
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array

if TYPE_CHECKING:
    from policysearch.core.sites import SiteProblem

MOST_FEATURES = 64
MOST_WEIGHTS = 100  # of `priority`, which is what every optimizer takes
MOST_CATEGORIES = 8  # of a text attribute that becomes features
SCALING_VALUES = 20_000  # sites x states, on which the user's own features are scaled
ONWARD = "in the sites that it links to"

Attribute = tuple[str, str, Array]  # its name, its words and its column
OwnFeatures = Callable[[Array], Mapping[str, Array]]  # from states to arrays that broadcast to (sites, episodes)


class Batch(NamedTuple):
    """What the features of one batch are made from."""

    observed: Array  # (site variables, sites, episodes)
    shared: Array  # (shared variables, episodes)
    own: Mapping[str, Array]
    features: Array  # (features, sites, episodes), of which the earlier rows are filled in


Formula = Callable[[Batch, Array], object]  # it writes a feature into its second argument, (sites, episodes)


class DefaultFeatures:
    """In order of importance, since the last are left out where there would be too many:

    1. `base`, the user's own features, the site's variables and attributes, and the shared variables;
    2. `X_around`, which is a variable summed over the site's incoming links;
    3. `links`, the weight of its outgoing links, and `X_onward`, which is an attribute summed over those;
    4. `X_x_Y`, the product of one of its variables with one of the above.

    A variable runs from -1 to 1. The others are 0 at an average site, and span about 1. With features that were all
    positive, every weight would first learn just to treat more, and searches would stall there.

    Args:
        own: the user's own features.
    """

    def __init__(self, problem: "SiteProblem", own: OwnFeatures | None = None) -> None:
        self.problem = problem
        self.own = own
        self.names: list[str] = []
        self.formulas: list[Formula] = []
        self.words: dict[str, str] = {}  # what a site with much of each feature has
        sites = problem.sites
        attributes = [each for name, column in sites.attributes.items() for each in _numeric_columns(name, column)]

        self._add_fixed(BASE, BASE, np.ones((1, 1), np.float32))
        if own:
            self._add_own(own)
        variables = self._add_variables(problem.site_variables, lambda batch: batch.observed)
        context = [self._add_fixed(name, words, _centred(column)) for name, words, column in attributes]
        context += self._add_variables(problem.shared_variables, lambda batch: batch.shared)
        if sites.links.nnz:
            context += self._add_neighbours(variables, attributes)
        for one, other in (*product(variables, context), *combinations(variables, 2)):
            self._add_product(one, other)
        del self.names[MOST_FEATURES:], self.formulas[MOST_FEATURES:]

    def features(self) -> SiteFeatures:
        """With a weight for each treatment on each feature, up to `MOST_WEIGHTS`."""
        treatments = self.problem.treatments
        weighted = self.names[: max(1, MOST_WEIGHTS // (len(treatments) - 1))]
        weights = {
            f"{treatments[treatment]}_{feature}": Weight(feature, (treatment,))
            for treatment in range(1, len(treatments))
            for feature in weighted
        }
        return SiteFeatures(tuple(self.names), self.compute, weights, generic=True, words=self.words)

    def compute(self, states: Array) -> Array:
        """(features, sites, episodes)"""
        problem = self.problem
        features = np.empty((len(self.names), len(problem.sites), states.shape[-1]), np.float32)
        own = self.own(states) if self.own else {}
        batch = Batch(problem.observe_sites(states), problem.observe_shared(states), own, features)
        for formula, row in zip(self.formulas, features, strict=True):
            formula(batch, row)
        return features

    def _add(self, name: str, words: str, formula: Formula) -> int:
        """Returns the new feature's row."""
        while name in self.names:
            name += "_"
        self.names.append(name)
        self.words[name] = words
        self.formulas.append(formula)
        return len(self.names) - 1

    def _add_fixed(self, name: str, words: str, column: Array) -> int:
        return self._add(name, words, lambda _, out: np.copyto(out, column))

    def _add_product(self, one: int, other: int) -> int:
        name = f"{self.names[one]}_x_{self.names[other]}"
        words = f"having both or neither of {self._words_of(one)} and {self._words_of(other)}"

        def formula(batch: Batch, out: Array) -> None:
            np.multiply(batch.features[one], batch.features[other], out=out)

        return self._add(name, words, formula)

    def _words_of(self, row: int) -> str:
        return self.words[self.names[row]]

    def _add_sum(self, name: str, words: str, links: csr_array, row: int) -> int:
        """Σ_j w_j x_j with the variable x counted from 0 to 1, less that of an average site with every x at a half."""
        halved = links / np.float32(2)
        offset = _centred(halved.sum(axis=1)[:, None])
        return self._add(name, words, lambda batch, out: np.add(halved @ batch.features[row], offset, out=out))

    def _add_own(self, own: OwnFeatures) -> None:
        episodes = range(max(8, SCALING_VALUES // len(self.problem.sites)))
        states = self.problem.typical_states(Draws.for_episodes(0, Stream.MODEL, episodes))
        for name, sample in own(states).items():
            low, high = _usual_range(sample)
            formula = _scaling(partial(_own_feature, name), centre=float(sample.mean()), unit=high - low)
            self._add(name, f"high {name}", formula)

    def _add_variables(self, variables: Iterable[Variable], table: Callable[[Batch], Array]) -> list[int]:
        """A numeric variable runs from -1 to 1 between its limits. Each category but the first is -1 or 1."""
        added = []
        for row, variable in enumerate(variables):

            def values(batch: Batch, row: int = row) -> Array:
                return table(batch)[row]

            if not variable.categories:
                half_range = (variable.high - variable.low) / 2
                formula = _scaling(values, variable.low + half_range, half_range)
                added.append(self._add(variable.name, f"high {variable.name}", formula))
            for code, category in enumerate(variable.categories[1:], start=1):
                words = f"{variable.name} being {category}"
                added.append(self._add(f"{variable.name}_{category}", words, _indicator(values, code)))
        return added

    def _add_neighbours(self, variables: list[int], attributes: list[Attribute]) -> list[int]:
        sites = self.problem.sites
        incoming, outgoing = _normalised(sites.links), _normalised(sites.outgoing)
        directions = [("around", "in the sites that link to it", incoming)]
        if sites.directed:
            directions.append(("onward", ONWARD, outgoing))
        added = []
        for (suffix, where, links), row in product(directions, variables):
            added.append(self._add_sum(f"{self.names[row]}_{suffix}", f"{self._words_of(row)} {where}", links, row))
        added.append(self._add_fixed("links", "many links", _centred(outgoing.sum(axis=1)[:, None])))
        for name, words, column in attributes:
            added.append(self._add_fixed(f"{name}_onward", f"{words} {ONWARD}", _centred(outgoing @ column)))
        return added


def _own_feature(name: str, batch: Batch) -> Array:
    return batch.own[name]


def _scaling(values: Callable[[Batch], Array], centre: float, unit: float) -> Formula:
    """(values - centre) / unit"""

    def formula(batch: Batch, out: Array) -> None:
        np.subtract(values(batch), centre, out=out, casting="unsafe")
        out *= 1 / (unit or 1)

    return formula


def _indicator(values: Callable[[Batch], Array], code: int) -> Formula:
    return _scaling(lambda batch: values(batch) == code, centre=0.5, unit=0.5)


def _centred(column: Array) -> Array:
    return column - column.mean()


def _usual_range(values: Array) -> tuple[float, float]:
    """From the least value to the 95th percentile, so that one huge site does not flatten all others."""
    values = np.asarray(values, float)
    low = float(values.min())
    high = float(np.quantile(values, 0.95, method="higher"))
    return low, high if high > low else float(values.max())


def _numeric_columns(name: str, column: Array) -> Iterator[Attribute]:
    """An attribute as columns (sites, 1) from 0 to about 1. Text gives one for each category but the first."""
    if column.dtype.kind in "biuf":
        low, high = _usual_range(column)
        yield name, f"high {name}", ((column - low) / (high - low or 1)).astype(np.float32)
    elif len(categories := np.unique(column)) <= MOST_CATEGORIES:
        for category in categories[1:]:
            yield f"{name}_{category}", f"{name} being {category}", (column == category).astype(np.float32)


def _normalised(links: csr_array) -> csr_array:
    """So that the weights of a well-linked site sum to 1."""
    _, usual = _usual_range(np.append(abs(links).sum(axis=1), 0))
    return (links / (usual or 1)).astype(np.float32)
