"""CMA-ES, from Hansen's `cma`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from policysearch.errors import check_count, check_number
from policysearch.numerics.compute import Array
from policysearch.optimizers.blackbox import FINALISTS, RACE_SHARE, BlackBox, Sampler
from policysearch.optimizers.search_space import SearchSpace

FULL_COVARIANCE_UP_TO = 200  # parameters; beyond, only variances are adapted
EDGE = 0.1  # of the cube, from which a restart keeps away, since a bound may be a plateau


@dataclass
class CMAES(BlackBox):
    """Draws each generation from a normal distribution, whose mean and covariance then move toward its best members.

    Args:
        evaluations: the candidates in all generations together.
        population: the candidates in one generation.
        sigma: the first step size, as a share of each parameter's range.
        restarts: how often, at even intervals, the search widens to `sigma` again, to leave a local optimum.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.CMAES(evaluations=16, population=8), max_steps=20_000)
    >>> round(result.value, 3)
    9.0
    """

    name = "cma_es"
    renews_episodes = True
    evaluations: int = 640
    population: int = 16
    sigma: float = 0.2
    restarts: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.population = check_count("optimizer.population", self.population, 4, self.evaluations)
        check_number("optimizer.sigma", self.sigma, 0, 1, above=True)
        self.restarts = check_count("optimizer.restarts", self.restarts, 0, 10)

    def fewest_episodes(self) -> int:
        return math.ceil(2 * self.population / (1 - RACE_SHARE))

    def sampler(self, space: SearchSpace, evaluations: int) -> Sampler:
        return _CMASampler(space, self)


class _CMASampler(Sampler):
    def __init__(self, space: SearchSpace, settings: CMAES) -> None:
        super().__init__(space)
        self.settings = settings
        self.strategy = self._new_strategy(space.start)
        self.means = [space.start]  # of each generation's distribution
        self.ends: list[Array] = []  # the means from which it has restarted

    def _new_strategy(self, mean: Array) -> Any:
        import cma

        space, settings = self.space, self.settings
        options = {
            "bounds": [0, 1],
            "popsize": settings.population,
            "CMA_diagonal": space.dimensions > FULL_COVARIANCE_UP_TO,
            "seed": np.nan,  # any number would reseed NumPy's global generator
            "randn": lambda *shape: space.generator.standard_normal(shape),
            "maxstd": np.inf,  # the default crashes with one bounded parameter
            "verbose": -9,
            "signals_filename": "",
        }
        return cma.CMAEvolutionStrategy(mean, settings.sigma, options)

    def ask(self) -> list[Array]:
        settings = self.settings
        is_due = self.strategy.countevals >= settings.evaluations / (settings.restarts + 1)
        if is_due and len(self.ends) < settings.restarts:
            self.ends.append(self.means[-1])
            self.strategy = self._new_strategy(self.means[-1].clip(EDGE, 1 - EDGE))
        return list(self.strategy.ask())

    def tell(self, points: list[Array], values: list[float]) -> None:
        # Earlier generations ran on other episodes, so their values cannot be compared with these.
        self.points = points
        self.values = values
        self.strategy.tell(points, [-value for value in values])  # cma minimises
        self.means.append(np.array(self.strategy.result.xfavorite))

    def wants_new_episodes(self) -> bool:
        return True

    def best_points(self) -> list[Array]:
        """Recent means, which average the noise away, the last generation's best, and each start."""
        ends = self.ends[-2:]
        recent_means = self.means[::-2][: FINALISTS - 3 - len(ends)]
        best_members = super().best_points()[:2]
        return [*recent_means, *ends, *best_members, self.space.start]
