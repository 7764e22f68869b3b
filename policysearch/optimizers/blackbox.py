"""The one ask/tell loop of the black-box optimizers. They see θ as a point of the unit cube.

Noise is met in two ways. Candidates that are compared run on the same episodes. And since the best score
of a search is partly luck, the last part of the budget is a race between the leaders on new episodes.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError, check_count
from policysearch.core.policy import ParametricPolicy, Policy
from policysearch.optimizers.base import Optimizer
from policysearch.simulation.evaluator import Evaluator

RACE_SHARE = 0.15
FINALISTS = 8
FEWEST_EVALUATIONS = 10


class Sampler(ABC):
    """One library's state during a search. It maximises."""

    def __init__(self, start: Array, generator: np.random.Generator) -> None:
        self.start, self.generator = start, generator
        self.points: list[Array] = []
        self.values: list[float] = []

    @abstractmethod
    def ask(self) -> list[Array]: ...

    def tell(self, points: list[Array], values: list[float]) -> None:
        self.points += points
        self.values += values

    def leaders(self) -> list[Array]:
        """The points that it would recommend, the best first."""
        return [self.points[i] for i in np.argsort(np.negative(self.values), kind="stable")[:FINALISTS]]


@dataclass
class BlackBox(Optimizer):
    """`evaluations` is the number of candidates; each gets an equal share of the budget."""

    evaluations: int
    max_parameters: ClassVar[int] = 100_000
    compares_within_asks: ClassVar[bool] = False  # then every ask can run on new episodes

    def __post_init__(self) -> None:
        self.evaluations = check_count("optimizer.evaluations", self.evaluations, FEWEST_EVALUATIONS, 100_000)

    @abstractmethod
    def sampler(self, start: Array, generator: np.random.Generator) -> Sampler: ...

    def fewest_episodes(self) -> int:
        return 2 * FEWEST_EVALUATIONS

    def check(self, policy: Policy, evaluator: Evaluator) -> ParametricPolicy:
        policy = super().check(policy, evaluator)
        if len(policy.parameters) > self.max_parameters:
            raise PolicySearchError(
                f"The policy {policy.name} has {len(policy.parameters):,} parameters here, and {self.name} handles "
                f"{self.max_parameters:,}; use optimizer=cma_es or reinforce, or name fewer policy.variables."
            )
        return policy

    def optimize(self, policy: ParametricPolicy, evaluator: Evaluator) -> Iterator[Policy]:
        low, high = policy.bounds

        def policy_at(point: Array) -> Policy:
            return policy.with_theta(low + point * (high - low))

        budget = int(evaluator.steps_left * (1 - RACE_SHARE))
        left = min(self.evaluations, budget // evaluator.cost(1))
        episodes = evaluator.new_episodes(evaluator.affordable(budget / left))
        sampler = self.sampler((policy.theta - low) / (high - low), evaluator.generator())
        while left and len(points := sampler.ask()) <= left:
            sampler.tell(points, [evaluator.mean_return(policy_at(point), episodes) for point in points])
            left -= len(points)
            if self.compares_within_asks:
                episodes = evaluator.new_episodes(len(episodes))
            yield policy_at(sampler.leaders()[0])
        yield from _race(sampler.leaders(), policy_at, evaluator)


def _race(points: list[Array], policy_at: Callable[[Array], Policy], evaluator: Evaluator) -> Iterator[Policy]:
    """Successive halving on what is left of the budget."""
    runners, totals = [policy_at(point) for point in points], np.zeros(len(points))
    yield runners[0]
    while len(runners) > 1:
        count = evaluator.affordable(evaluator.steps_left / math.ceil(math.log2(len(runners))) / len(runners))
        if count == 0:
            return
        episodes = evaluator.new_episodes(count)
        totals += [count * evaluator.mean_return(runner, episodes) for runner in runners]
        kept = np.argsort(-totals, kind="stable")[: (len(runners) + 1) // 2]
        runners, totals = [runners[i] for i in kept], totals[kept]
        yield runners[0]
