"""The optimizers' only way to the simulator. It owns the seeds and counts the steps."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from policysearch.core.compute import Array, parallel_map
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.simulation.rollouts import batches, horizon_for, sample_returns

Out = TypeVar("Out")

TRUNCATION = 1e-3  # ranking policies needs less of the tail than reporting a value does


class Evaluator:
    def __init__(self, problem: Problem, seed: int, max_steps: int) -> None:
        self.problem, self.seed, self.max_steps = problem, seed, max_steps
        self.horizon = horizon_for(problem, TRUNCATION)
        self.steps = 0
        self._episodes_issued = 0

    @property
    def episodes_left(self) -> int:
        return (self.max_steps - self.steps) // self.horizon

    def generator(self) -> np.random.Generator:
        """Random numbers for an optimizer's own choices."""
        return np.random.default_rng([self.seed, Stream.OPTIMIZER])

    def new_episodes(self, count: int) -> range:
        """Episodes that no policy has met yet. Policies that are run on the same ones share their luck."""
        self._episodes_issued += count
        return range(self._episodes_issued - count, self._episodes_issued)

    def mean_return(self, policy: Policy, episodes: range) -> float:
        self._spend(len(episodes))
        return float(sample_returns(policy, episodes, self.horizon, self.seed, Stream.TRAINING).mean())

    def explore(self, run: Callable[[Draws, Draws], Out], episodes: range, copies: int) -> list[Out]:
        """Call `run(nature, choices)` on batches of episodes, each of which is played `copies` times over.

        The copies of an episode lie side by side. They share the draws of `nature`, and have their own
        `choices` for sampling actions.
        """

        def run_batch(batch: range) -> Out:
            played = np.arange(batch.start * copies, batch.stop * copies)
            nature = Draws.for_episodes(self.seed, Stream.TRAINING, played // copies)
            return run(nature, Draws.for_episodes(self.seed, Stream.EXPLORATION, played))

        self._spend(len(episodes) * copies)
        return parallel_map(run_batch, batches(self.problem, episodes, weight=4 * copies))

    def _spend(self, episodes: int) -> None:
        assert 0 < episodes <= self.episodes_left, "an optimizer must keep to its budget"
        self.steps += episodes * self.horizon
