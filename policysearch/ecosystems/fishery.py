"""A fishery whose optimum is constant escapement, after Reed (1979)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtr

from policysearch.ecosystems.case import Case, matrix_from_rows
from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.model import TabularProblem

NEGLIGIBLE = 1e-12  # a smaller chance is left out


@dataclass(kw_only=True)
class Fishery(Case):
    """How much of a stock to harvest each year.

    The state is the stock x, and the action is a quota. The reward is the harvest, min(x, quota). What is left, the
    escapement s, grows to (s + r s (1 - s / K)) Z, where Z is lognormal with mean 1.

    Attributes:
        start: a stock on the grid, or "uniform".
        growth: r.
        capacity: K.
        noise: the standard deviation of log Z.
        max_stock, grid_points: stocks and quotas share one even grid, from 0 to `max_stock`.

    >>> fishery = ps.Fishery(grid_points=5, start=1.0).build()
    >>> fishery.actions.options
    ('quota 0', 'quota 0.5', 'quota 1', 'quota 1.5', 'quota 2')
    """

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
        count = check_count("problem.grid_points", self.grid_points, 2, 601)
        points = np.arange(count)
        grid = np.linspace(0, self.max_stock, count)
        stocks = np.array([float(f"{stock:.10g}") for stock in grid])  # exactly the numbers that a user would write

        grown = np.maximum(stocks + self.growth * stocks * (1 - stocks / self.capacity), 0)
        from_escapement = matrix_from_rows(self._next_stock(mean, stocks) for mean in grown)
        # On an even grid, a quota of q points takes the stock down by q points.
        transitions = [from_escapement[np.maximum(points - quota, 0)] for quota in points]
        harvests = np.minimum(stocks[:, None], stocks)  # (stocks, quotas)
        half_capacity = int(np.abs(stocks - self.capacity / 2).argmin())
        return from_arrays(
            transitions,
            harvests,
            states={"stock": stocks},
            actions=[f"quota {quota:.10g}" for quota in stocks],
            start=self.start,
            rules={"half_capacity": np.maximum(points - half_capacity, 0), "do_nothing": 0},
            idle_action="quota 0",
            action_amounts=stocks,
            measures={"harvest": harvests},
            **self.common,
        )

    def _next_stock(self, mean: float, stocks: Array) -> tuple[Array, Array]:
        """The points of the grid that a lognormal stock with this mean may land on, and their chances.

        A stock between two points is shared between them so that its mean is kept. Rounding to the nearest would give
        free fish to a policy that aims just past the middle. The chances are then the second differences of
        E[max(0, next stock - point)].
        """
        sigma = max(self.noise, 1e-12)
        with np.errstate(divide="ignore"):
            score = np.log(max(mean, 1e-300) / stocks) / sigma + sigma / 2
        excess = mean * ndtr(score) - stocks * ndtr(score - sigma)  # E[max(0, next stock - point)]
        chance_above = -np.diff(excess) / np.diff(stocks)  # of landing above each point but the last
        chances = -np.diff(chance_above, prepend=1, append=0)
        likely = chances > NEGLIGIBLE
        return np.flatnonzero(likely), chances[likely]
