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
    """A state's index has the sites' statuses as digits, site 0 the lowest."""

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
        sites, states = range(len(present)), np.arange(3 ** len(present))
        status = states[:, None] // 3 ** np.array(sites) % 3
        unprotected = (status == RESERVED) @ present == 0
        added = unprotected @ present.T
        gains = (added + self.least_gain * (present.shape[1] - added)) * (status != DEVELOPED)

        lost = self.development_chance
        left_alone = sparse.csr_array([[1 - lost, 0, lost], [0, 1, 0], [0, 0, 1]])
        development = sparse.csr_array([[1.0]])
        for _ in sites:
            development = sparse.kron(left_alone, development, format="csr")
        names = [f"site {site}" for site in sites]
        problem = from_arrays(
            [development[states + 3**site * (status[:, site] == AVAILABLE)] for site in sites],
            gains / (gains.max() or 1),
            states={name: pd.Categorical.from_codes(s, STATUSES) for name, s in zip(names, status.T, strict=True)},
            actions=[f"reserve {name}" for name in names],
            start=self.start,
            rules={"most_species": np.where(status == AVAILABLE, added, -1).argmax(axis=1)},
            **self.common,
        )
        return replace(problem, variables=tuple(replace(v, site=site) for site, v in enumerate(problem.variables)))

    def _read_presence(self) -> Array:
        rows = self.presence if isinstance(self.presence, list | tuple) else []
        sound = all(isinstance(row, str) and row and set(row) <= {"0", "1"} for row in rows)
        if not (sound and 0 < len(rows) <= MAX_SITES and len(set(map(len, rows))) == 1):
            raise PolicySearchError(
                f"problem.presence needs a row for each of up to {MAX_SITES} sites, with a 0 or 1 for each species; "
                "write them in quotes, as in ['011','110']."
            )
        return np.array([list(row) for row in rows], dtype=int)
