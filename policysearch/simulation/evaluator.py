"""The optimizers' only way to the simulator. It owns the seeds and counts the steps."""

import bisect
import math
from collections.abc import Callable
from threading import Lock
from typing import Any

import numpy as np

from policysearch.core.objective import MAX_HORIZON
from policysearch.core.policy import DifferentiablePolicy, ParametricPolicy, Policy, Pullback
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.errors import check_count
from policysearch.numerics.compute import Array, parallel_map
from policysearch.simulation.checkpoint import Checkpoint
from policysearch.simulation.rollouts import Schedule, Start, Transition, batches, sample_returns, unroll
from policysearch.simulation.vector_env import VectorEnv

Trajectories = list[tuple[Transition, Pullback]]

USUAL_STEPS = 50_000_000  # at most about a minute
TRUNCATION = 1e-3  # ranking policies needs less of the tail than reporting a value does
PILOT_SHARE, PILOT_POLICIES, PILOT_EPISODES = 0.03, 8, 64
LEAST_PATIENCE = 1000  # steps, after which an episode that has not ended may be cut off


def step_budget(problem: Problem, max_steps: int | None, usual: float = USUAL_STEPS) -> int:
    """By default `usual`, or fewer where a step is slow, to one significant digit."""
    return check_count("max_steps", float(f"{usual / problem.effort:.1g}") if max_steps is None else max_steps)


class Evaluator:
    def __init__(self, problem: Problem, seed: int, max_steps: int, checkpoint: Checkpoint | None = None) -> None:
        self.checkpoint = checkpoint or Checkpoint()
        self.notes: list[Any] = []  # what the optimizer has to show, besides its policies
        self.problem, self.seed, self.max_steps = problem, seed, max_steps
        self.schedule = Schedule.of(problem, TRUNCATION, thinned=True)
        self.steps = 0
        self._episodes_issued, self._lock = 0, Lock()
        self._length = 1.0  # the steps to expect of an episode that runs until it ends

    def calibrate(self, policy: ParametricPolicy) -> None:
        """Where episodes run until they end, learn their length from this policy and some random ones of its class."""
        if not self.problem.objective.until_absorption:
            return
        generator, share = self.generator(), PILOT_SHARE * self.max_steps / PILOT_POLICIES
        count = int(np.clip(share // LEAST_PATIENCE, 1, PILOT_EPISODES))
        self.schedule = Schedule(max(1, int(min(share // count, MAX_HORIZON))))
        for trial in [
            policy,
            *(policy.with_theta(generator.uniform(*policy.bounds)) for _ in range(PILOT_POLICIES - 1)),
        ]:
            self.mean_return(trial, self.new_episodes(count))
        self._length = self.steps / (count * PILOT_POLICIES)
        self.schedule = Schedule(int(np.clip(30 * self._length, LEAST_PATIENCE, MAX_HORIZON)))

    @property
    def steps_left(self) -> int:
        return self.max_steps - self.steps

    def cost(self, episodes: int, copies: int = 1) -> int:
        """The steps that this many episodes take: at most, or with a margin where they run until they end."""
        if self.problem.objective.until_absorption:
            return math.ceil(1.1 * self._length * episodes * copies)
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

    def walkers(self, count: int) -> VectorEnv:
        """Their steps are paid for ahead, through `claim`."""
        walkers = VectorEnv(self.problem, self.seed, self.new_episodes(count))
        self.checkpoint.keep(self, "steps")
        self.checkpoint.keep(walkers, "states", "ages", "tick")
        return walkers

    def claim(self, steps: int) -> bool:
        """Take these steps from the budget, if it has them. Any thread may ask."""
        with self._lock:
            granted = steps <= self.steps_left
            self.steps += steps * granted
        return granted

    def mean_return(self, policy: Policy, episodes: range) -> float:
        allowance = self._allowance(len(episodes))

        def simulate() -> Array:
            found = sample_returns(policy, episodes, self.schedule, self.seed, Stream.TRAINING, allowance=allowance)
            return np.array([found.steps, found.returns.mean()])

        return float(self._charged(simulate, len(episodes))[0])

    def _allowance(self, episodes: int) -> float:
        return self.steps_left / episodes if self.problem.objective.until_absorption else math.inf

    def _charged(self, simulate: Callable[[], Array], episodes: int) -> Array:
        """`simulate` gives the steps that it took, and then its answer."""
        answer = self.checkpoint.answer(simulate)
        self.steps += (steps := int(answer[0]))
        self._length += (steps / episodes - self._length) * min(0.3, episodes / 100)
        return answer[1:]

    def explore(
        self,
        policy: DifferentiablePolicy,
        temperature: float,
        episodes: range,
        copies: int,
        digest: Callable[[Trajectories], Array],
    ) -> Array:
        """Play each episode `copies` times with sampled actions, and sum the `digest` of each batch.

        The copies of an episode lie side by side. They share nature's luck, but draw their own actions.
        """

        allowance = self._allowance(len(episodes) * copies)

        def run(batch: range) -> Array:
            played = np.arange(batch.start * copies, batch.stop * copies)
            nature = Draws.for_episodes(self.seed, Stream.TRAINING, played // copies)
            choices = Draws.for_episodes(self.seed, Stream.EXPLORATION, played)
            pullbacks = []

            def act(states: Array, step: int, running: Array | slice) -> Array:
                actions, pullback = policy.sample(states, choices.select(running).at(step), temperature)
                pullbacks.append(pullback)
                return actions

            start = Start(self.problem.start(nature))
            transitions = list(
                unroll(self.problem, act, start, nature, self.schedule, copies=copies, allowance=allowance)
            )
            return np.append(
                sum(len(t.gains) for t in transitions), digest(list(zip(transitions, pullbacks, strict=True)))
            )

        pieces = batches(self.problem, episodes, copies)
        return self._charged(lambda: np.sum(parallel_map(run, pieces), axis=0), len(episodes) * copies)
