"""A fishery whose optimum is constant escapement, after Reed (1979)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtr

from policysearch.ecosystems.case import Case, banded
from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.model import TabularProblem


@dataclass(kw_only=True)
class Fishery(Case):
    rule_words: ClassVar = {"half_capacity": "harvest down to half of the capacity", "do_nothing": "never harvest"}

    name: str = "fishery"
    discount: float = 0.95
    start: float | str = 0.75
    growth: float = 0.75
    capacity: float = 1.0
    noise: float = 0.1
    max_stock: float = 2.0
    grid_points: int = 201

    def _tabulate(self) -> TabularProblem:
        self.check(0, 10, "growth", "noise")
        self.check(1e-6, 1e12, "capacity", "max_stock")
        points = np.arange(check_count("problem.grid_points", self.grid_points, 2, 601))
        stocks = np.array([float(f"{stock:.10g}") for stock in np.linspace(0, self.max_stock, len(points))])
        grown = np.maximum(stocks + self.growth * stocks * (1 - stocks / self.capacity), 0)
        from_escapement = banded(self._next_stock(mean, stocks) for mean in grown)
        kept = int(np.abs(stocks - self.capacity / 2).argmin())
        return from_arrays(
            [from_escapement[np.maximum(points - quota, 0)] for quota in points],
            np.minimum(stocks[:, None], stocks),
            states={"stock": stocks},
            actions=[f"quota {quota:.10g}" for quota in stocks],
            start=self.start,
            rules={"half_capacity": np.maximum(points - kept, 0), "do_nothing": 0},
            idle_action="quota 0",
            action_amounts=stocks,
            **self.common,
        )

    def _next_stock(self, mean: float, stocks: Array) -> tuple[Array, Array]:
        """A stock between two points of the grid is shared between them so that its mean is kept. Rounding to
        the nearest would give free fish to a policy that aims just past the middle."""
        sigma = max(self.noise, 1e-12)
        with np.errstate(divide="ignore"):
            score = np.log(max(mean, 1e-300) / stocks) / sigma + sigma / 2
        excess = mean * ndtr(score) - stocks * ndtr(score - sigma)  # E[max(0, next stock - point)]
        chances = -np.diff(-np.diff(excess) / np.diff(stocks), prepend=1, append=0)
        return np.flatnonzero(chances > 1e-12), chances[chances > 1e-12]
