"""Culling wolves, after Marescot et al. (2013), as Ferrer-Mestres et al. set it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammaln, pdtrc, xlogy

from policysearch.core.mdp import check_size
from policysearch.ecosystems.case import Case, matrix_from_rows
from policysearch.errors import check_count, check_numbers
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.model import TabularProblem

NEGLIGIBLE = 1e-17  # a chance that is lost in rounding, and left out


@dataclass(kw_only=True)
class Wolves(Case):
    """What share of a wolf population to cull each year, to keep it within a target range.

    The state is the population N. After a cull of the share h, the next population is Poisson with mean
    μ = λ N (1 - h), capped at `max_population`. The reward is μ where that is within the target, and otherwise 0.

    Attributes:
        start: a population, or "uniform".
        growth: λ.
        cull_shares: the values of h to choose from.
        target: the least and the most μ that is rewarded.

    >>> problem = ps.Wolves(max_population=100, start=30, target=[20, 60], cull_shares=[0, 0.5]).build()
    >>> problem.actions.options
    ('cull 0 %', 'cull 50 %')
    >>> ps.FixedRule(problem, "smallest_cull").act(np.array([30, 80])).tolist()
    [0, 1]
    """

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
        entries = len(shares) * most * 12 * most**0.5  # a row spans about 12 √most counts
        check_size(0, int(entries))

        wolves = np.arange(most + 1)
        means = (self.growth * wolves[:, None] * (1 - shares)).round(9)  # so that rounding misses no limit
        transitions = [matrix_from_rows(_poisson(mean, most) for mean in column) for column in means.T]
        low_enough = means <= high
        rewards = np.where((means >= low) & low_enough, means, 0)
        largest_cull = len(shares) - 1
        smallest_cull = np.where(low_enough.any(axis=1), low_enough.argmax(axis=1), largest_cull)
        return from_arrays(
            transitions,
            rewards,
            states={"wolves": wolves},
            actions=[f"cull {100 * share:g} %" for share in shares],
            start=self.start,
            rules={"smallest_cull": smallest_cull},
            idle_action="cull 0 %" if shares[0] == 0 else None,
            **self.common,
        )


def _poisson(mean: float, most: int) -> tuple[Array, Array]:
    """The likely values of min(Poisson(mean), most), and their chances."""
    reach = 10 * mean**0.5 + 30
    first = int(np.clip(mean - reach, 0, most))
    last = int(min(mean + reach, most))
    counts = np.arange(first, last + 1)
    chances = np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
    if counts[-1] == most:
        chances[-1] = pdtrc(most - 1, mean)  # the upper tail; one minus a sum could go negative
    likely = chances > NEGLIGIBLE
    return counts[likely], chances[likely]
