"""The loop over time, which is written here, once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from policysearch.core.action_check import checked
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem, Step
from policysearch.core.random import Draws
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array, split
from policysearch.simulation.transition import advance

BATCH = 8192  # episodes stepped together: enough to hide Python's overhead, few enough to stay in cache
MOST_HALVINGS = 4
OWN_DRAWS = 2**31  # where a step's draws for a policy begin, far past those for the problem
LONGEST_EPISODE = 10**7  # steps

Running = Array | slice  # which of a batch's episodes are still running
Actor = Callable[[Array, int, Running, Draws], Array]  # from states, the step, their episodes and their luck to actions


class BudgetSpentError(Exception):
    """Episodes that run until they end would have needed more steps than were left."""


class Start(NamedTuple):
    """Where and when episodes begin."""

    states: Array  # a batch
    step: int = 0  # the decisions that have been taken

    def only(self, episode: int) -> "Start":
        return Start(np.ascontiguousarray(self.states[..., [episode]]), self.step)

    def repeated(self, episodes: int) -> "Start":
        """For so many episodes, which take the states in turn."""
        return Start(self.states.take(np.arange(episodes), axis=-1, mode="wrap"), self.step)


@dataclass(frozen=True)
class Schedule:
    """How long episodes run: at most `horizon` steps.

    With thinning, half of a batch is dropped every `half_life` steps, as discounting halves the rewards, and the rest
    count double. The mean return stays unbiased, and the steps go where most of its variance comes from.
    """

    horizon: int
    half_life: float = math.inf

    @classmethod
    def of(cls, problem: Problem, truncation: float, *, thinned: bool = False, first_step: int = 0) -> "Schedule":
        """Endless episodes stop at the first H for which γ^H is at most `truncation`.

        Where there is a limit on risk, none are thinned: that keeps the mean return, and nothing else.
        """
        objective = problem.objective
        thinned = thinned and not problem.risk_event
        return cls(objective.episode_length(truncation, first_step), objective.half_life if thinned else math.inf)

    def kept(self, episodes: int) -> Array:
        """How many of a batch's episodes are still followed at each step. Halves are rounded up."""
        return -(-episodes >> self._halvings)

    @cached_property
    def _halvings(self) -> Array:
        if self.horizon > LONGEST_EPISODE:
            raise PolicySearchError(
                f"At this discount an episode takes {self.horizon:,} steps, and at most {LONGEST_EPISODE:,} are "
                "simulated; lower problem.discount, or for a known model use solve, or evaluate without episodes."
            )
        return np.minimum(np.arange(self.horizon) // self.half_life, MOST_HALVINGS).astype(int)


class Transition(NamedTuple):
    """One step of the episodes that are still running."""

    step: int  # counted from their start
    episodes: Running
    states: Array
    actions: Array
    gains: Array  # what the step adds to each one's return: its reward, discounted and weighted for thinning
    outcome: Step
    age: int  # the decisions that were taken before it


class Places(NamedTuple):
    """Where some episodes stand in their batch, which decides when thinning drops them.

    Attributes:
        ranks: each one's position, in rising order. The copies of an episode share one.
        size: of the whole batch.
    """

    ranks: Array
    size: int

    @classmethod
    def of(cls, size: int, copies: int = 1) -> "Places":
        """A whole batch, with each episode's copies side by side."""
        return cls(np.arange(size).repeat(copies), size)


def batch_size(problem: Problem) -> int:
    return max(problem.least_batch, int(BATCH / problem.effort))


def batches(problem: Problem, episodes: range, copies: int = 1) -> list[range]:
    """The tasks for the threads, where each episode is played `copies` times."""
    size = max(1, batch_size(problem) // copies)
    return [episodes[piece.start : piece.stop] for piece in split(len(episodes), size)]


def actor(policy: Policy) -> Actor:
    if not policy.randomized:
        return lambda states, step, *_: policy.act(states, step)

    def act(states: Array, step: int, running: Running, draws: Draws) -> Array:
        others, chances = policy.alternative(states, step)
        own_draws = Draws(draws.keys, draws.counter + OWN_DRAWS)
        return np.where(own_draws.uniform()[0] < chances, others, policy.act(states, step))

    return act


def unroll(
    problem: Problem,
    act: Actor,
    start: Start,
    draws: Draws,
    schedule: Schedule,
    *,
    places: Places | None = None,
    limit: float = math.inf,
) -> Iterator[Transition]:
    """The steps of one batch. `act` is given the states with all that is hidden concealed.

    Args:
        start: with a state for each episode of `draws`.
        places: by default, these episodes are a whole batch.
        limit: the most steps that they may take in all.
    """
    ranks, size = places or Places.of(len(draws))
    states = start.states
    running = np.arange(len(draws))
    for step, kept in enumerate(schedule.kept(size).tolist()):
        if ranks[running[-1]] >= kept:
            count = int(np.searchsorted(ranks[running], kept))
            if count == 0:
                return
            states = states[..., :count].copy()
            draws = draws.select(slice(count))
            running = running[:count]
        limit -= len(running)
        if limit < -0.5:
            raise BudgetSpentError

        episodes = slice(len(running)) if running[-1] < len(running) else running  # a slice is faster to index by
        age = start.step + step
        luck = draws.at(step)
        actions = checked(problem, states, act(problem.conceal(states), age, episodes, luck))
        outcome = advance(problem, states, actions, luck, age)
        weight = problem.objective.weight(step, schedule.horizon) * size / kept
        yield Transition(step, episodes, states, actions, weight * outcome.rewards, outcome, age)

        states = outcome.states
        done = outcome.done
        if done is not None and done.any():
            if done.all():
                return
            going = np.flatnonzero(~done)
            states = states.take(going, axis=-1)
            draws = draws.select(going)
            running = running[going]
