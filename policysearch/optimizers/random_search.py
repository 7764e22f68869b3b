"""Uniform random search: the baseline that the others must beat."""

from dataclasses import dataclass

from policysearch.numerics.compute import Array
from policysearch.optimizers.blackbox import BlackBox, Sampler
from policysearch.optimizers.search_space import SPARE_POINTS, SearchSpace


@dataclass
class RandomSearch(BlackBox):
    """Evaluates the starting policy, and then θ drawn uniformly within its bounds.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.RandomSearch(evaluations=10), max_steps=20_000)
    >>> round(result.value, 3)
    9.0
    """

    name = "random_search"
    evaluations: int = 300

    def sampler(self, space: SearchSpace, evaluations: int) -> Sampler:
        return _UniformSampler(space)


class _UniformSampler(Sampler):
    def ask(self) -> list[Array]:
        if self.points:
            candidates = self.generator.random((SPARE_POINTS, self.space.dimensions))
        else:
            candidates = self.space.start[None]
        return [candidates[self.space.first_untried(candidates)]]
