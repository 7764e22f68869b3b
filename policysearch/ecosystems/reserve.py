"""Dynamic reserve design, after Costello and Polasky (2004) and Sabbadin et al. (2007)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from policysearch.ecosystems.case import Case
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.model import TabularProblem

STATUSES = ("available", "reserved", "developed")
AVAILABLE, RESERVED, DEVELOPED = range(3)
MAX_SITES = 11


@dataclass(kw_only=True)
class Reserve(Case):
    """Which site to reserve each year, while the others may be lost to development.

    Each site is available, reserved or developed. The action names a site, which is reserved if it is available. Then
    each site that is still available is developed, independently, with `development_chance`.

    The reward is 0 if the named site is developed. Otherwise each species counts 1 if it is at that site and in no
    reserve yet, and `least_gain` if not. Rewards are scaled so that the largest is 1.

    Attributes:
        start: "uniform", or a state's index. That has the sites' statuses as digits in base 3, site 0 the lowest.
        presence: a string for each site, with a 0 or 1 for each species.

    >>> problem = ps.Reserve(presence=["011", "110"]).build()
    >>> problem.actions.options
    ('reserve site 0', 'reserve site 1')
    >>> problem.mdp.n_states
    9
    """

    rule_words: ClassVar = {"most_species": "reserve the available site that adds the most species"}

    name: str = "reserve"
    discount: float = 0.96
    start: int | str = 0
    development_chance: float = 0.2
    least_gain: float = 1e-4
    presence: Sequence[str] = (
        "01110100001000011100",
        "10011001111100110001",
        "01000010001101111011",
        "00110111111011110011",
        "00001101111011110111",
        "00000011111000001111",
        "00000000000111111111",
    )

    def _tabulate(self) -> TabularProblem:
        self.check(0, 1, "development_chance", "least_gain")
        present = self._read_presence()
        n_sites, n_species = present.shape
        sites = np.arange(n_sites)
        states = np.arange(3**n_sites)
        status = states[:, None] // 3**sites % 3  # (states, sites)
        available = status == AVAILABLE

        unprotected = ((status == RESERVED) @ present) == 0  # (states, species)
        added = unprotected @ present.T  # (states, sites): the species that reserving the site would protect
        gains = (added + self.least_gain * (n_species - added)) * (status != DEVELOPED)

        development = self._development(n_sites)
        transitions = []
        for site in range(n_sites):
            after_reserving = states + 3**site * available[:, site]
            transitions.append(development[after_reserving])

        names = [f"site {site}" for site in range(n_sites)]
        columns = {name: pd.Categorical.from_codes(status[:, site], STATUSES) for site, name in enumerate(names)}
        problem = from_arrays(
            transitions,
            gains / (gains.max() or 1),
            states=columns,
            actions=[f"reserve {name}" for name in names],
            start=self.start,
            rules={"most_species": np.where(available, added, -1).argmax(axis=1)},
            **self.common,
        )
        variables = tuple(replace(variable, site=site) for site, variable in enumerate(problem.variables))
        return replace(problem, variables=variables)

    def _development(self, n_sites: int) -> sparse.csr_array:
        """The transitions of a year's development. Sites are independent, so this is a Kronecker product."""
        lost = self.development_chance
        one_site = sparse.csr_array([[1 - lost, 0, lost], [0, 1, 0], [0, 0, 1]])
        all_sites = sparse.csr_array([[1.0]])
        for _ in range(n_sites):
            all_sites = sparse.kron(one_site, all_sites, format="csr")
        return all_sites

    def _read_presence(self) -> Array:
        """An array (sites, species) of 0 and 1."""
        rows = self.presence if isinstance(self.presence, list | tuple) else []
        binary = all(isinstance(row, str) and row and set(row) <= {"0", "1"} for row in rows)
        rectangular = binary and len({len(row) for row in rows}) == 1
        if not rectangular or len(rows) > MAX_SITES:
            raise PolicySearchError(
                f"problem.presence needs a row for each of up to {MAX_SITES} sites, with a 0 or 1 for each species; "
                "write them in quotes, as in ['011','110']."
            )
        return np.array([list(row) for row in rows], dtype=int)
