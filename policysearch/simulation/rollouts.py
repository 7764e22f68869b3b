"""Episodes under a policy. The loop over time is written here, once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from policysearch.core.action_check import checked
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array, parallel_map, split
from policysearch.simulation.transition import advance

BATCH = 8192  # episodes stepped together: enough to hide Python's overhead, few enough to stay in cache
MOST_HALVINGS = 4
LONGEST_EPISODE = 10**7  # steps

Running = Array | slice  # which of a batch's episodes are still running
Actor = Callable[[Array, int, Running], Array]  # from states, the step and their episodes to actions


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
        """Endless episodes stop at the first H for which γ^H is at most `truncation`."""
        objective = problem.objective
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


class Returns(NamedTuple):
    """The returns of some episodes.

    Attributes:
        steps: that they took in all.
        longest: the steps in the longest one.
        tail, bulk: Σ |gains| in the last quarter of the horizon, and in all of it. Both are 0 where rewards have known
            limits, since those bound what cutting episodes off can lose.
    """

    returns: Array
    steps: int
    longest: int
    tail: float
    bulk: float

    @property
    def tail_share(self) -> float:
        return self.tail / self.bulk if self.bulk else 0.0


def batch_size(problem: Problem) -> int:
    return max(problem.least_batch, int(BATCH / problem.effort))


def batches(problem: Problem, episodes: range, copies: int = 1) -> list[range]:
    """The tasks for the threads, where each episode is played `copies` times."""
    size = max(1, batch_size(problem) // copies)
    return [episodes[piece.start : piece.stop] for piece in split(len(episodes), size)]


def actor(policy: Policy) -> Actor:
    return lambda states, step, _: policy.act(states, step)


def unroll(
    problem: Problem,
    act: Actor,
    start: Start,
    draws: Draws,
    schedule: Schedule,
    *,
    copies: int = 1,
    allowance: float = math.inf,
) -> Iterator[Transition]:
    """The steps of one batch.

    Args:
        start: with a state for each episode of `draws`.
        copies: thinning keeps each run of so many episodes together.
        allowance: the most steps that an episode may take on average.
    """
    size = len(draws)
    states = start.states
    running = np.arange(size)
    steps_left = allowance * size
    for step, kept in enumerate((schedule.kept(size // copies) * copies).tolist()):
        if running[-1] >= kept:
            count = int(np.searchsorted(running, kept))
            if count == 0:
                return
            states = states[..., :count].copy()
            draws = draws.select(slice(count))
            running = running[:count]
        steps_left -= len(running)
        if steps_left < -0.5:
            raise BudgetSpentError

        episodes = slice(len(running)) if running[-1] < len(running) else running  # a slice is faster to index by
        age = start.step + step
        actions = checked(problem, states, act(states, age, episodes))
        outcome = advance(problem, states, actions, draws.at(step), age)
        weight = problem.objective.discount**step * size / kept
        yield Transition(step, episodes, states, actions, weight * outcome.rewards)

        states = outcome.states
        done = outcome.done
        if done is not None and done.any():
            if done.all():
                return
            going = np.flatnonzero(~done)
            states = states.take(going, axis=-1)
            draws = draws.select(going)
            running = running[going]


def sample_returns(
    policy: Policy,
    episodes: range,
    schedule: Schedule,
    seed: int,
    stream: Stream,
    *,
    start: Start | None = None,
    allowance: float = math.inf,
) -> Returns:
    """Σ γ^t r_t for each of these episodes, from `start` or else from the problem's own.

    An episode's luck depends only on `seed`, `stream` and its number, so any two policies meet the same.
    """
    problem, act = _prepared(policy, len(episodes))

    def run(batch: range) -> Returns:
        draws = Draws.for_episodes(seed, stream, batch)
        first = start.repeated(len(batch)) if start else Start(problem.start(draws))
        returns = np.zeros(len(batch))
        steps = 0
        head = tail = 0.0
        for transition in unroll(problem, act, first, draws, schedule, allowance=allowance):
            returns[transition.episodes] += transition.gains
            steps += len(transition.gains)
            if problem.reward_range is None and 4 * (transition.step + 1) > 3 * schedule.horizon:
                tail += np.abs(transition.gains).sum()
            elif problem.reward_range is None:
                head += np.abs(transition.gains).sum()
        return Returns(returns, steps, longest=transition.step + 1, tail=tail, bulk=head + tail)

    parts = parallel_map(run, batches(policy.problem, episodes))
    return Returns(
        returns=np.concatenate([part.returns for part in parts]),
        steps=sum(part.steps for part in parts),
        longest=max(part.longest for part in parts),
        tail=sum(part.tail for part in parts),
        bulk=sum(part.bulk for part in parts),
    )


def _prepared(policy: Policy, episodes: int) -> tuple[Problem, Actor]:
    """The problem to simulate a policy on, and the quickest way to its actions."""
    if not policy.stationary:
        return policy.problem, actor(policy)

    def rule(states: Array) -> Array:
        return checked(policy.problem, states, policy.act(states))

    problem = policy.problem.under(rule)
    listed = problem.tabulated_states()
    if listed is None or len(listed) > 8 * episodes:
        return problem, actor(policy)
    table = rule(listed)  # episodes will visit each state many times
    return problem, lambda states, step, _: table.take(states, axis=-1)
