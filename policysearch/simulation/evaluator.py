"""The optimizers' only way to the simulator. It owns the seeds and counts the steps."""

import bisect
import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from policysearch.core.compute import Array, parallel_map
from policysearch.core.policy import DifferentiablePolicy, Policy, Pullback
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.simulation.rollouts import Schedule, Transition, batches, sample_returns, unroll

Out = TypeVar("Out")
Trajectories = list[tuple[Transition, Pullback]]

TRUNCATION = 1e-3  # ranking policies needs less of the tail than reporting a value does


class Evaluator:
    def __init__(self, problem: Problem, seed: int, max_steps: int) -> None:
        self.problem, self.seed, self.max_steps = problem, seed, max_steps
        self.schedule = Schedule.of(problem, TRUNCATION, thinned=True)
        self.steps = 0
        self._episodes_issued = 0

    @property
    def steps_left(self) -> int:
        return self.max_steps - self.steps

    def cost(self, episodes: int, copies: int = 1) -> int:
        """The steps that this many episodes take."""
        sizes, counts = np.unique([len(b) for b in batches(self.problem, range(episodes), copies)], return_counts=True)
        return copies * int(sum(n * self.schedule.kept(size).sum() for size, n in zip(sizes, counts, strict=True)))

    def affordable(self, steps: float, copies: int = 1) -> int:
        """The most episodes that fit in this many steps."""
        steps = min(steps, self.steps_left)
        most = math.floor(steps / self.cost(128) * 128 * 1.1 / copies) + 1
        return bisect.bisect_right(range(1, most + 1), steps, key=lambda episodes: self.cost(episodes, copies))

    def generator(self) -> np.random.Generator:
        """Random numbers for an optimizer's own choices."""
        return np.random.default_rng([self.seed, Stream.OPTIMIZER])

    def probe_states(self) -> Array:
        """States on which to tell policies apart, without stepping the simulator."""
        episodes = range(int(np.clip(2048 / self.problem.effort, 16, 2048)))
        return self.problem.typical_states(Draws.for_episodes(self.seed, Stream.OPTIMIZER, episodes))

    def new_episodes(self, count: int) -> range:
        """Episodes that no policy has met yet. Policies that are run on the same ones share their luck."""
        self._episodes_issued += count
        return range(self._episodes_issued - count, self._episodes_issued)

    def mean_return(self, policy: Policy, episodes: range) -> float:
        returns, steps, _ = sample_returns(policy, episodes, self.schedule, self.seed, Stream.TRAINING)
        self.steps += steps
        return float(returns.mean())

    def explore(
        self,
        policy: DifferentiablePolicy,
        temperature: float,
        episodes: range,
        copies: int,
        digest: Callable[[Trajectories], Out],
    ) -> list[Out]:
        """Play each episode `copies` times with sampled actions, and return the `digest` of each batch.

        The copies of an episode lie side by side. They share nature's luck, but draw their own actions.
        """

        def run(batch: range) -> tuple[Out, int]:
            played = np.arange(batch.start * copies, batch.stop * copies)
            nature = Draws.for_episodes(self.seed, Stream.TRAINING, played // copies)
            choices = Draws.for_episodes(self.seed, Stream.EXPLORATION, played)
            pullbacks = []

            def act(states: Array, step: int, running: Array | slice) -> Array:
                actions, pullback = policy.sample(states, choices.select(running).at(step), temperature)
                pullbacks.append(pullback)
                return actions

            transitions = list(unroll(self.problem, act, nature, self.schedule, copies=copies))
            return digest(list(zip(transitions, pullbacks, strict=True))), sum(len(t.gains) for t in transitions)

        digests, steps = zip(*parallel_map(run, batches(self.problem, episodes, copies)), strict=True)
        self.steps += sum(steps)
        return list(digests)
