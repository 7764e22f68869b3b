"""Culling wolves, after Marescot et al. (2013), as Ferrer-Mestres et al. set it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammaln, pdtrc, xlogy

from policysearch.core.mdp import check_size
from policysearch.ecosystems.case import Case, banded
from policysearch.errors import check_count, check_numbers
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.model import TabularProblem

NEGLIGIBLE = 1e-17  # a chance that is lost in rounding, and left out


@dataclass(kw_only=True)
class Wolves(Case):
    rule_words: ClassVar = {
        "smallest_cull": "take the smallest cull that keeps the expected population from passing the target",
        "do_nothing": "never cull",
    }

    name: str = "wolves"
    discount: float = 0.9
    start: int | str = 500
    max_population: int = 1999
    growth: float = 1.25
    cull_shares: Sequence[float] = (0, 0.3, 0.6, 0.9)
    target: Sequence[float] = (200, 1000)

    def _tabulate(self) -> TabularProblem:
        most = check_count("problem.max_population", self.max_population, 1, 20_000)
        shares = np.sort(check_numbers("problem.cull_shares", self.cull_shares, None, 0, 1))
        low, high = check_numbers("problem.target", self.target, 2, 0)
        self.check(0, 100, "growth")
        check_size(0, int(len(shares) * most * 12 * most**0.5))
        wolves = np.arange(most + 1)
        means = (self.growth * wolves[:, None] * (1 - shares)).round(9)  # so that rounding misses no limit
        within = means <= high
        return from_arrays(
            [banded(_poisson(mean, most) for mean in column) for column in means.T],
            np.where((means >= low) & within, means, 0),
            states={"wolves": wolves},
            actions=[f"cull {100 * share:g} %" for share in shares],
            start=self.start,
            rules={"smallest_cull": np.where(within.any(axis=1), within.argmax(axis=1), len(shares) - 1)},
            idle_action="cull 0 %" if shares[0] == 0 else None,
            **self.common,
        )


def _poisson(mean: float, most: int) -> tuple[Array, Array]:
    """The likely counts and their chances, with the upper tail at `most`."""
    reach = 10 * mean**0.5 + 30
    counts = np.arange(int(np.clip(mean - reach, 0, most)), int(min(mean + reach, most)) + 1)
    chances = np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
    if counts[-1] == most:
        chances[-1] = pdtrc(most - 1, mean)
    return counts[chances > NEGLIGIBLE], chances[chances > NEGLIGIBLE]
