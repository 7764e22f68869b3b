"""Uniform random search: the baseline that the others must beat."""

from dataclasses import dataclass

from policysearch.numerics.compute import Array
from policysearch.optimizers.blackbox import BlackBox, Sampler, SearchSpace


@dataclass
class RandomSearch(BlackBox):
    name = "random_search"
    evaluations: int = 300

    def sampler(self, landscape: SearchSpace) -> Sampler:
        return _Uniform(landscape)


class _Uniform(Sampler):
    def ask(self) -> list[Array]:
        return [
            self.landscape.first_untried(
                self.generator.random((20, len(self.start))) if self.points else self.start[None]
            )
        ]
