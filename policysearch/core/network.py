"""A network of sites: their names, what is fixed about each, and the links between them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from policysearch.errors import PolicySearchError, suggest
from policysearch.numerics.compute import Array


class Sites:
    """Sites, such as stands, ponds or reaches. Memory grows with the links, and not with the sites squared.

    Args:
        names: one for each site.
        links: (from, to) or (from, to, weight), with sites by their position or name. The weight is 1 by default.
        attributes: what is fixed about each site, as arrays (sites,) by name.
        directed: whether a link runs one way only.
        positions: (sites, 2), for the map. Without them it is laid out by the links.
        headings: what a survey may call its column of sites. The first is the word for one site.

    >>> sites = Sites(["a", "b", "c"], links=[(0, 1), ("b", "c", 0.5)], attributes={"area": [4, 5, 6]})
    >>> sites["area"].shape
    (3, 1)
    >>> sites.around(sites["area"]).ravel().tolist()
    [5.0, 7.0, 2.5]
    """

    def __init__(
        self,
        names: Sequence[str],
        links: Iterable[Sequence[Any]] = (),
        attributes: Mapping[str, Any] | None = None,
        *,
        directed: bool = False,
        positions: Array | None = None,
        headings: Sequence[str] = ("site", "name", "id"),
    ) -> None:
        self.names = tuple(map(str, names))
        self.directed = directed
        self.positions = positions
        self.headings = tuple(headings)
        self.attributes = {name: self._as_column(name, values) for name, values in (attributes or {}).items()}
        self.links = _link_matrix(self._numbered(links), len(self), directed)  # [i, j]: the weight from j to i

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: str) -> Array:
        """An attribute as an array (sites, 1), which broadcasts over the episodes."""
        if name not in self.attributes:
            others = suggest(str(name), self.attributes) if self.attributes else "They have none."
            raise LookupError(f"the sites have no attribute {name!r}. {others.removesuffix('.')}")
        return self.attributes[name]

    def around(self, values: Array) -> Array:
        """For each site i, Σ_j w_ji values[j] over the sites j that link to it. `values` is (sites, episodes)."""
        if np.shape(values)[:1] != (len(self),):
            raise ValueError(f"around needs a row for each of the {len(self):,} sites, not shape {np.shape(values)}")
        return self.links @ values

    @cached_property
    def outgoing(self) -> csr_array:
        """The transpose of `links`: [i, j] is the weight of the link from i to j."""
        return self.links.T.tocsr()

    def _numbered(self, links: Iterable[Sequence[Any]]) -> Array:
        """A row (from, to, weight) for each link, with sites by their positions."""
        if isinstance(links, np.ndarray) and links.shape[1:] == (3,):
            return links
        positions = {name: position for position, name in enumerate(self.names)}
        rows = []
        for source, target, *weight in links:
            ends = [positions.get(end, -1) if isinstance(end, str) else end for end in (source, target)]
            rows.append([*ends, *(weight or [1.0])])
        return np.array(rows, float).reshape(-1, 3)

    def _as_column(self, name: str, values: Any) -> Array:
        column = np.array(values).reshape(-1, 1)
        if len(column) != len(self):
            raise PolicySearchError(f"The attribute {name!r} has {len(column):,} values; give one for each site.")
        column.flags.writeable = False  # every episode shares it
        return column


def _link_matrix(links: Array, count: int, directed: bool) -> csr_array:
    sources, targets = links[:, :2].T.astype(np.int32)
    if not np.isin(links[:, :2], np.arange(count)).all():
        raise PolicySearchError(f"A link ends at no site; give their names, or positions from 0 to {count - 1:,}.")
    matrix = csr_array((links[:, 2], (targets, sources)), shape=(count, count))
    if directed:
        return matrix
    between = sources != targets  # a link from a site to itself counts once
    return matrix + csr_array((links[between, 2], (sources[between], targets[between])), shape=(count, count))
