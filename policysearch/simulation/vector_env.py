"""Episodes that are stepped one tick at a time, for the methods that learn as they go."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from policysearch.core.action_check import checked
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.numerics.compute import Array

LEAST_RESTART_CHANCE = 1e-3  # so that a policy that never ends cannot hold a walker for ever


class Move(NamedTuple):
    states: Array
    ages: Array  # the steps that each episode had taken
    rewards: Array
    after: Array
    ended: Array  # nothing follows `after`
    restarted: Array  # the walker has left `after`; unless it has `ended`, that state still has a future


class VectorEnv:
    """Each starts a new episode when its own ends, and also by chance. With the default chance of 1 - γ, states are
    visited in proportion to their discounted weight in the objective."""

    def __init__(
        self,
        problem: Problem,
        seed: int,
        numbers: range,
        restart_chance: float | None = None,
        start: Callable[[Draws], Array] | None = None,
    ) -> None:
        self.problem, self.start, self.tick = problem, start or problem.start, 0
        self.restart_chance = restart_chance or max(1 - problem.objective.discount, LEAST_RESTART_CHANCE)
        self._nature = Draws.for_episodes(seed, Stream.TRAINING, numbers)
        self._choices = Draws.for_episodes(seed, Stream.EXPLORATION, numbers)
        self.states, self.ages = self.start(self._nature), np.zeros(len(numbers), np.int64)

    def __len__(self) -> int:
        return len(self.ages)

    def choices(self) -> Draws:
        """Random numbers for this tick's actions."""
        return self._choices.at(self.tick)

    def step(self, actions: Array) -> Move:
        problem, objective, draws = self.problem, self.problem.objective, self._nature.at(self.tick)
        restarted = draws.uniform()[0] < self.restart_chance
        after, rewards, done, cut = problem.step(self.states, checked(problem, self.states, actions), draws)
        ages, ended = self.ages + 1, np.zeros(len(self), bool)
        if objective.horizon and (ended := ages == objective.horizon).any():
            rewards = rewards + ended * objective.discount * problem.terminal_rewards(after)
            restarted |= ended
        if done is not None:
            ended, restarted = ended | (done if cut is None else done & ~cut), restarted | done
        move = Move(self.states, self.ages, rewards, after, ended, restarted)
        self.states, self.ages, self.tick = after, ages, self.tick + 1
        if len(fresh := restarted.nonzero()[0]):
            self.states = after.copy()
            self.states[..., fresh], ages[fresh] = self.start(draws.select(fresh)), 0
        return move
