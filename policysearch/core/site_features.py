"""Features: numbers about each site that mean the same on any network, so that one policy serves all sites."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from policysearch.numerics.compute import Array

BASE = "base"  # the feature that is always 1


class Weight(NamedTuple):
    """A parameter of `priority`. It is multiplied by the feature, and added to the scores of these treatments.

    >>> Weight("fuel", treatments=(1, 2), low=0.0).high
    1.0
    """

    feature: str
    treatments: tuple[int, ...]
    initial: float = 0.0
    low: float = -1.0
    high: float = 1.0


@dataclass(frozen=True)
class SiteFeatures:
    """What policies read of each site.

    Attributes:
        names: of the features. The first is "base", which is 1.
        compute: from states to a float32 array (features, sites, episodes), with values from 0 to about 1.
        weights: the parameters of `priority`, by name.
        generic: whether they are the default ones, which are centred: they run from about -1 to 1.
        words: by a feature's name, what a site with much of it has, such as "much fuel". By default, the name.

    >>> features = SiteFeatures(("base",), lambda states: np.ones((1, *states.shape), np.float32), {})
    >>> features.compute(np.zeros((3, 5))).shape
    (1, 3, 5)
    """

    names: tuple[str, ...]
    compute: Callable[[Array], Array]
    weights: Mapping[str, Weight]
    generic: bool = False
    words: Mapping[str, str] = field(default_factory=dict)


def weights_on(group: str, treatments: Iterable[int], features: Iterable[str]) -> dict[str, Weight]:
    """A weight on each of these features, which the treatments share.

    >>> list(weights_on("thin", [1], ["base", "fuel"]))
    ['thin_base', 'thin_fuel']
    """
    return {f"{group}_{feature}": Weight(feature, tuple(treatments)) for feature in features}
