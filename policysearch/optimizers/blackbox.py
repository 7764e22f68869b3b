"""The one ask/tell loop of the black-box optimizers. They see θ as a point of the unit cube.

Noise is met in two ways. Candidates that are compared run on the same episodes. And since the best score
of a search is partly luck, the last part of the budget is a race between the leaders on new episodes.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from policysearch.core.policy import ParametricPolicy, Policy
from policysearch.digest import digest
from policysearch.errors import PolicySearchError, check_count
from policysearch.numerics.compute import Array
from policysearch.optimizers.base import Optimizer
from policysearch.simulation.evaluator import Evaluator

RACE_SHARE = 0.15
FINALISTS = 8
FEWEST_EVALUATIONS = 10


class SearchSpace:
    """A policy class as the unit cube, with the random numbers to search it."""

    def __init__(self, policy: ParametricPolicy, evaluator: Evaluator) -> None:
        self.policy, self.generator = policy, evaluator.generator()
        self.notes = evaluator.notes
        self.free = np.less(*policy.bounds)  # a parameter with equal bounds is held
        self.low, self.high = (bound[self.free] for bound in policy.bounds)
        self.start = ((policy.theta[self.free] - self.low) / (self.high - self.low)).clip(0, 1)
        self._probe, self._tried = evaluator.probe_states(), set[str]()

    def policy_at(self, point: Array) -> Policy:
        theta = self.policy.theta.copy()
        theta[self.free] = self.low + point * (self.high - self.low)
        return self.policy.with_theta(theta)

    def first_untried(self, points: Array) -> Array:
        """The first point whose policy acts unlike all that this has returned, or else the very first.

        Many θ give one policy, and on such a plateau a search would otherwise pay to learn nothing.
        """
        for point in points:
            if (behaviour := digest(self.policy_at(point).act(self._probe))) not in self._tried:
                self._tried.add(behaviour)
                return point
        return points[0]

    def design(self, count: int) -> list[Array]:
        """The start and a Latin hypercube, with random spares for any points that repeat a policy."""
        from scipy.stats.qmc import LatinHypercube

        points = [self.start, *LatinHypercube(len(self.start), seed=self.generator).random(count - 1)]
        return [self.first_untried(np.vstack([p, self.generator.random((20, len(p)))])) for p in points]


class Sampler(ABC):
    """One library's state during a search. It maximises."""

    def __init__(self, landscape: SearchSpace) -> None:
        self.landscape, self.start, self.generator = landscape, landscape.start, landscape.generator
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
    def sampler(self, landscape: SearchSpace) -> Sampler: ...

    def fewest_episodes(self) -> int:
        return 2 * FEWEST_EVALUATIONS

    def check_class(self, policy: Policy) -> None:
        super().check_class(policy)
        for parameter in getattr(policy, "parameters", ()):
            if not math.isfinite(parameter.high - parameter.low):
                raise PolicySearchError(f"{self.name} searches between bounds; give {parameter.name} finite ones.")
        if isinstance(policy, ParametricPolicy) and len(policy.parameters) > self.max_parameters:
            raise PolicySearchError(
                f"The policy {policy.name} has {len(policy.parameters):,} parameters here, and {self.name} handles "
                f"{self.max_parameters:,}; use optimizer=cma_es or actor_critic, or give the policy less to read."
            )

    def optimize(self, policy: ParametricPolicy, evaluator: Evaluator) -> Iterator[Policy]:
        if not np.less(*policy.bounds).any():
            return
        evaluator.calibrate(policy)
        sampler = self.sampler(landscape := SearchSpace(policy, evaluator))
        policy_at = landscape.policy_at
        budget = int(evaluator.steps_left * (1 - RACE_SHARE))
        left, end = max(1, min(self.evaluations, budget // evaluator.cost(1))), evaluator.steps + budget
        episodes = evaluator.new_episodes(max(1, evaluator.affordable(budget / left)))
        while left and evaluator.steps < end and len(points := sampler.ask()) <= left:
            sampler.tell(points, [evaluator.mean_return(policy_at(point), episodes) for point in points])
            left -= len(points)
            if self.compares_within_asks:
                episodes = evaluator.new_episodes(len(episodes))
            yield policy_at(sampler.leaders()[0])
        yield from _race([policy_at(point) for point in sampler.leaders()] or [policy], evaluator)


def _race(runners: list[Policy], evaluator: Evaluator) -> Iterator[Policy]:
    """Successive halving on what is left of the budget."""
    totals = np.zeros(len(runners))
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
