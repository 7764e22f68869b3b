"""CMA-ES, from Hansen's `cma`."""

import math
from dataclasses import dataclass

import numpy as np

from policysearch.errors import check_count, check_number
from policysearch.numerics.compute import Array
from policysearch.optimizers.blackbox import RACE_SHARE, BlackBox, Sampler
from policysearch.optimizers.search_space import SearchSpace

FULL_COVARIANCE_UP_TO = 200  # parameters; beyond, only variances are adapted
EDGE = 0.1  # of the cube, from which a restart keeps away, since a bound may be a plateau
FLAT = 0.01  # of the widest spread in any generation: a best quarter that spans less than this is flat
ASTRAY = 0.15  # the same, for how far a best quarter may lie below the champion
PATIENCE = 2  # generations in a row that must be flat, or astray, before anything is done about it
NARROWING = 4  # of the step size, when a run that has gone astray returns to that candidate
RESTARTING_SHARE = 0.85  # of the evaluations, after which the best run goes on


@dataclass
class CMAES(BlackBox):
    """Draws each generation from a normal distribution, whose mean and covariance then move toward its best members.

    Args:
        evaluations: the candidates in all generations together.
        population: the candidates in one generation.
        sigma: the first step size, as a share of each parameter's range.
        restarts: the most times that it starts again from a random point, after a run has reached a plateau.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.CMAES(evaluations=16, population=8), max_steps=20_000)
    >>> round(result.value, 3)
    9.0
    """

    name = "cma_es"
    renews_episodes = True
    evaluations: int = 1280
    population: int = 16
    sigma: float = 0.2
    restarts: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        self.population = check_count("optimizer.population", self.population, 4, self.evaluations)
        self.evaluations = max(self.evaluations, self.population + 1)  # a generation runs beside its champion
        check_number("optimizer.sigma", self.sigma, 0, 1, above=True)
        self.restarts = check_count("optimizer.restarts", self.restarts, 0, 1000)

    def fewest_episodes(self) -> int:
        return math.ceil(2 * (self.population + 1) / (1 - RACE_SHARE))

    def sampler(self, space: SearchSpace, evaluations: int) -> Sampler:
        return _CMASampler(space, self, evaluations)


class _Run:
    """A climb from one starting point.

    Among cliffs, a strategy can wander about and never close in on the good candidates that it has met. It is then
    replaced by a narrower one, around the best of them.

    Attributes:
        means: of each generation's distribution.
        champion: the best candidate so far. It runs beside each generation, so that luck cannot keep it there.
        flat_generations, astray_generations: how many there have been in a row.
    """

    def __init__(self, space: SearchSpace, population: int, start: Array, sigma: float) -> None:
        self.space = space
        self.population = population
        self.means = [start]
        self.champion = start
        self.flat_generations = 0
        self._begin(start, sigma)

    def _begin(self, mean: Array, sigma: float) -> None:
        import cma

        options = {
            "bounds": [0, 1],
            "popsize": self.population,
            "CMA_diagonal": self.space.dimensions > FULL_COVARIANCE_UP_TO,
            "seed": np.nan,  # any number would reseed NumPy's global generator
            "randn": lambda *shape: self.space.generator.standard_normal(shape),
            "maxstd": np.inf,  # the default crashes with one bounded parameter
            "verbose": -9,
            "signals_filename": "",
        }
        self.strategy = cma.CMAEvolutionStrategy(mean, sigma, options)
        self.sigma = sigma
        self.astray_generations = 0

    def ask(self) -> list[Array]:
        return [self.champion, *self.strategy.ask()]

    def tell(self, points: list[Array], values: list[float], spread: float) -> None:
        """`spread` is the most by which any generation's best has passed its median."""
        self.strategy.tell(points[1:], [-value for value in values[1:]])  # cma minimises
        self.means.append(np.array(self.strategy.result.xfavorite))
        winner = int(np.argmax(values))
        self.champion = points[winner]

        lead = values[winner] - np.quantile(values[1:], 0.75)
        is_flat = lead <= FLAT * spread
        is_astray = winner == 0 and lead > ASTRAY * spread
        self.flat_generations = self.flat_generations + 1 if is_flat else 0
        self.astray_generations = self.astray_generations + 1 if is_astray else 0
        if self.astray_generations >= PATIENCE:
            self._begin(self.champion, self.sigma / NARROWING)

    def best_points(self) -> list[Array]:
        """Recent means, which average the noise away, and the champion."""
        return [*self.means[::-2][:5], self.champion]


class _CMASampler(Sampler):
    """Runs follow each other from plateau to plateau. Each that ends meets the best so far on the same episodes.

    Attributes:
        run: the one under way.
        best: of those that have ended.
        rivals: the runs whose best points the last `ask` gave, if it gave those and not a generation.
    """

    def __init__(self, space: SearchSpace, settings: CMAES, evaluations: int) -> None:
        super().__init__(space)
        self.settings = settings
        self.run = self.best = _Run(space, settings.population, space.start, settings.sigma)
        self.rivals: list[_Run] = []
        self.spread = 0.0
        self.restarts_left = settings.restarts
        self.restarting_evaluations = RESTARTING_SHARE * evaluations  # that are left

    def ask(self) -> list[Array]:
        if self.rivals:
            return [point for run in self.rivals for point in (run.means[-1], run.champion)]
        return self.run.ask()

    def tell(self, points: list[Array], values: list[float]) -> None:
        self.restarting_evaluations -= len(points)
        if self.rivals:
            self.best = self.rivals[int(np.argmax(values)) // 2]
            self.rivals = []
            self._start_next()
            return
        self.spread = max(self.spread, max(values) - float(np.median(values)))
        self.run.tell(points, values, self.spread)
        is_on_plateau = self.run.flat_generations >= PATIENCE
        if self.run is self.best and is_on_plateau:
            self._start_next()
        elif self.run is not self.best and (is_on_plateau or self.restarting_evaluations <= 0):
            self.rivals = [self.best, self.run]

    def _start_next(self) -> None:
        """A new run if there is time for one, and otherwise the best again."""
        self.run = self.best
        if self.restarts_left and self.restarting_evaluations >= len(self.best.means) * self.settings.population / 2:
            self.restarts_left -= 1
            start = self.generator.uniform(EDGE, 1 - EDGE, self.space.dimensions)
            self.run = _Run(self.space, self.settings.population, start, self.settings.sigma)

    def wants_new_episodes(self) -> bool:
        return True

    def best_points(self) -> list[Array]:
        return [*self.best.best_points(), self.space.start]
