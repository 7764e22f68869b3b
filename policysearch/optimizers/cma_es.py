"""CMA-ES, from Hansen's `cma`."""

import math
from dataclasses import dataclass

import numpy as np

from policysearch.errors import check_count, check_number
from policysearch.numerics.compute import Array
from policysearch.optimizers.blackbox import FINALISTS, RACE_SHARE, BlackBox, Sampler, SearchSpace

FULL_COVARIANCE_UP_TO = 200  # parameters; beyond, only variances are adapted


@dataclass
class CMAES(BlackBox):
    name = "cma_es"
    compares_within_asks = True
    evaluations: int = 640
    population: int = 16
    sigma: float = 0.2  # the first step size, as a share of each parameter's range

    def __post_init__(self) -> None:
        super().__post_init__()
        self.population = check_count("optimizer.population", self.population, 4, self.evaluations)
        check_number("optimizer.sigma", self.sigma, 0, 1, above=True)

    def fewest_episodes(self) -> int:
        return math.ceil(2 * self.population / (1 - RACE_SHARE))

    def sampler(self, landscape: SearchSpace) -> Sampler:
        return _Strategy(landscape, self)


class _Strategy(Sampler):
    def __init__(self, landscape: SearchSpace, settings: CMAES) -> None:
        import cma

        super().__init__(landscape)
        start, generator = landscape.start, landscape.generator
        options = {
            "bounds": [0, 1],
            "popsize": settings.population,
            "CMA_diagonal": len(start) > FULL_COVARIANCE_UP_TO,
            "seed": np.nan,  # any number would reseed NumPy's global generator
            "randn": lambda *shape: generator.standard_normal(shape),
            "maxstd": np.inf,  # the default crashes with one bounded parameter
            "verbose": -9,
            "signals_filename": "",
        }
        self.strategy = cma.CMAEvolutionStrategy(start, settings.sigma, options)
        self.means = [start]

    def ask(self) -> list[Array]:
        return list(self.strategy.ask())

    def tell(self, points: list[Array], values: list[float]) -> None:
        self.points, self.values = points, values
        self.strategy.tell(points, [-value for value in values])
        self.means.append(np.array(self.strategy.result.xfavorite))

    def leaders(self) -> list[Array]:
        """Recent means, which average the noise away, the last generation's best, and the start."""
        return [*self.means[::-2][: FINALISTS - 3], *super().leaders()[:2], self.start]
