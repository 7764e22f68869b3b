"""The features of its sites that a policy reads."""

from collections.abc import Sequence

from policysearch.core.site_features import BASE
from policysearch.core.sites import SiteProblem
from policysearch.errors import PolicySearchError, check_choice
from policysearch.numerics.compute import Array


class SelectedFeatures:
    """All of a problem's features, or "base" and those that are named.

    A saved policy keeps the names, so that it means the same on a network that has further features.
    """

    def __init__(self, problem: SiteProblem, names: Sequence[str] | None = None) -> None:
        self.offered = problem.site_features()
        if isinstance(names, str) or not isinstance(names, Sequence | None):
            raise PolicySearchError(f"policy.features is {names!r}; write it as a list, like [a,b].")
        self.names = self.offered.names if names is None else tuple(dict.fromkeys([BASE, *names]))
        for name in self.names:
            check_choice(f"feature of {problem.name} called", name, self.offered.names)
        self._rows = [self.offered.names.index(name) for name in self.names]

    def compute(self, states: Array) -> Array:
        """A float32 array (features, sites, episodes)."""
        features = self.offered.compute(states)
        return features if self.names == self.offered.names else features[self._rows]
