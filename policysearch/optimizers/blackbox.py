"""The one ask/tell loop of the black-box optimizers. They see θ as a point of the unit cube.

Noise is met in two ways. Candidates that are compared run on the same episodes (common random numbers). And since the
best of many noisy scores is too high, the last part of the budget picks among the best candidates by successive
halving, on new episodes.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from policysearch.core.costly import CostlyProblem
from policysearch.core.policy import ParametricPolicy, Policy
from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError, check_count
from policysearch.numerics.compute import Array
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.search_space import SearchSpace
from policysearch.simulation.evaluator import Evaluator

RACE_SHARE = 0.15  # of the budget, kept for successive halving
FINALISTS = 8  # the most candidates that enter it
FEWEST_EVALUATIONS = 10
REPLICATES = {4: 300, 2: 0}  # of a costly problem's candidates, each with the fewest runs of a search that gets it


class Sampler(ABC):
    """The state of one search: it proposes points, and is told their mean returns, which it maximises.

    A subclass implements `ask`. One that learns from the results extends `tell`, and one with a model of the noise may
    override `best_points`. Every random choice must come from `generator`, so that a search repeats and can resume.

    Attributes:
        points: those that have been evaluated, each (d,) in the unit cube of `space`.
        values: their mean returns.
    """

    def __init__(self, space: SearchSpace) -> None:
        self.space = space
        self.generator = space.generator
        self.points: list[Array] = []
        self.values: list[float] = []

    @abstractmethod
    def ask(self) -> list[Array]:
        """One or more points to evaluate next. If they are more than the evaluations that are left, the loop ends."""

    def tell(self, points: list[Array], values: list[float]) -> None:
        """Take in the points of the last `ask`, with the mean return of each on the same episodes."""
        self.points += points
        self.values += values

    def wants_new_episodes(self) -> bool:
        """Whether the next `ask` is to run on other episodes than the last did."""
        return False

    def best_points(self) -> list[Array]:
        """Up to `FINALISTS` points, the best first. The first is the current recommendation."""
        ranking = np.argsort(np.negative(self.values), kind="stable")
        return [self.points[i] for i in ranking[:FINALISTS]]


@dataclass
class BlackBox(Optimizer):
    """An optimizer that sees only the mean return of each θ. A subclass sets `name` and implements `sampler`.

    Attributes:
        evaluations: the number of candidates. Each gets an equal share of the budget.
        max_parameters: policies with more are refused.
        renews_episodes: whether its sampler asks for new episodes at times. Otherwise all candidates run on the same.
    """

    limits_risk = True
    evaluations: int
    max_parameters: ClassVar[int] = 100_000
    renews_episodes: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.evaluations = check_count("optimizer.evaluations", self.evaluations, FEWEST_EVALUATIONS, 100_000)

    @abstractmethod
    def sampler(self, space: SearchSpace, evaluations: int) -> Sampler:
        """A new sampler, for a search of so many candidates. All that changes during the search belongs in it."""

    def race_share(self, problem: Problem) -> float:
        """The share of the budget that is kept for successive halving."""
        return RACE_SHARE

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
        low, high = policy.bounds
        if not (low < high).any():  # every parameter is held fixed
            return
        evaluator.calibrate(policy)
        space = SearchSpace(policy, evaluator)
        budget = int(evaluator.steps_left * (1 - self.race_share(evaluator.problem)))
        evaluations = max(1, min(self.evaluations, budget // evaluator.cost(self._replicates(evaluator))))
        sampler = self.sampler(space, evaluations)
        yield from _ask_and_tell(sampler, evaluator, evaluations, budget)
        if self.race_share(evaluator.problem):
            finalists = [space.policy_at(point) for point in sampler.best_points()]
            yield from _successive_halving(finalists or [policy], evaluator)

    def _replicates(self, evaluator: Evaluator) -> int:
        """The fewest episodes for a candidate. With one seed for all, a search would only fit that seed's luck."""
        problem = evaluator.problem
        if not isinstance(problem, CostlyProblem):
            return 1
        if problem.replicates or self.renews_episodes:
            return problem.replicates or 1
        return next(count for count, runs in REPLICATES.items() if evaluator.max_steps >= runs)


def _ask_and_tell(sampler: Sampler, evaluator: Evaluator, evaluations_left: int, budget: int) -> Iterator[Policy]:
    space = sampler.space
    last_step = evaluator.steps + budget
    episodes = None
    while evaluations_left and evaluator.steps < last_step:
        points = sampler.ask()
        if len(points) > evaluations_left:
            return
        if episodes is None or sampler.wants_new_episodes():
            steps_each = (last_step - evaluator.steps) / evaluations_left
            episodes = evaluator.new_episodes(max(1, evaluator.affordable(steps_each)))
        values = evaluator.mean_returns([space.policy_at(point) for point in points], episodes)
        sampler.tell(points, values)
        evaluations_left -= len(points)
        yield space.policy_at(sampler.best_points()[0])


def _successive_halving(candidates: list[Policy], evaluator: Evaluator) -> Iterator[Policy]:
    """Share what is left of the budget equally among rounds, each of which drops the worse half. Yields the best."""

    def episodes_in_round(count: int) -> int:
        """For each of so many candidates."""
        rounds_left = math.ceil(math.log2(count))
        return evaluator.affordable(evaluator.steps_left / rounds_left / count)

    while len(candidates) > 2 and not episodes_in_round(len(candidates)):
        candidates = candidates[:-1]
    total_returns = np.zeros(len(candidates))  # over all rounds so far
    yield candidates[0]
    while len(candidates) > 1:
        episodes_each = episodes_in_round(len(candidates))
        if episodes_each == 0:
            return
        episodes = evaluator.new_episodes(episodes_each)
        total_returns += episodes_each * np.array(evaluator.mean_returns(candidates, episodes))

        ranking = np.argsort(-total_returns, kind="stable")
        better_half = ranking[: (len(candidates) + 1) // 2]
        candidates = [candidates[i] for i in better_half]
        total_returns = total_returns[better_half]
        yield candidates[0]
