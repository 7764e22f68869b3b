"""Episodes that are stepped side by side, one tick at a time, for the methods that learn as they go."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from policysearch.core.action_check import checked
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.numerics.compute import Array
from policysearch.simulation.transition import advance

LEAST_RESTART_CHANCE = 1e-3  # so that a policy that never ends cannot hold a place for ever


class Experience(NamedTuple):
    """One tick of every episode."""

    states: Array
    ages: Array  # the steps that each episode had taken
    rewards: Array
    after: Array  # the next states
    terminated: Array  # nothing follows `after`
    restarted: Array  # a new episode has taken this one's place; unless it has terminated, `after` still has a future


class VectorEnv:
    """A fixed number of episodes. Each is replaced by a new one when it ends, and also by chance.

    Args:
        numbers: which give each place its own random numbers.
        restart_chance: in each step. With the default of 1 - γ, states are visited in proportion to their discounted
            weight in the objective.
        start: gives the first states; by default the problem's own.
    """

    def __init__(
        self,
        problem: Problem,
        seed: int,
        numbers: range,
        restart_chance: float | None = None,
        start: Callable[[Draws], Array] | None = None,
    ) -> None:
        self.problem = problem
        self.start = start or problem.start
        self.restart_chance = restart_chance or max(1 - problem.objective.discount, LEAST_RESTART_CHANCE)
        self._nature = Draws.for_episodes(seed, Stream.TRAINING, numbers)
        self._choices = Draws.for_episodes(seed, Stream.EXPLORATION, numbers)
        self.tick = 0
        self.states = self.start(self._nature)
        self.ages = np.zeros(len(numbers), np.int64)

    def __len__(self) -> int:
        return len(self.ages)

    def choices(self) -> Draws:
        """Random numbers for this tick's actions."""
        return self._choices.at(self.tick)

    def step(self, actions: Array) -> Experience:
        draws = self._nature.at(self.tick)
        restarted = draws.uniform()[0] < self.restart_chance
        actions = checked(self.problem, self.states, actions)
        outcome = advance(self.problem, self.states, actions, draws, self.ages)
        if (done := outcome.done) is not None:
            restarted |= done
        terminated = np.zeros(len(self), bool) if outcome.terminated is None else outcome.terminated
        experience = Experience(self.states, self.ages, outcome.rewards, outcome.states, terminated, restarted)

        self.tick += 1
        self.states = outcome.states
        self.ages = self.ages + 1
        fresh = np.flatnonzero(restarted)
        if len(fresh):
            self.states = outcome.states.copy()
            self.states[..., fresh] = self.start(draws.select(fresh))
            self.ages[fresh] = 0
        return experience
