"""Uniform random search: the baseline that the others must beat."""

from dataclasses import dataclass

import numpy as np

from policysearch.core.compute import Array
from policysearch.optimizers.blackbox import BlackBox, Sampler


@dataclass
class RandomSearch(BlackBox):
    name = "random_search"
    evaluations: int = 300

    def sampler(self, start: Array, generator: np.random.Generator) -> Sampler:
        return _Uniform(start, generator)


class _Uniform(Sampler):
    def ask(self) -> list[Array]:
        return [self.generator.random(len(self.start)) if self.points else self.start]
