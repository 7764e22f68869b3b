"""Episodes under a policy. The loop over time is written here, once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from policysearch.core.compute import Array, parallel_map, split
from policysearch.core.objective import MAX_HORIZON
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.problems.tabular import TabularProblem

BATCH = 8192  # episodes stepped together: enough to hide Python's overhead, few enough to stay in cache
MOST_HALVINGS = 4


class BudgetSpentError(Exception):
    """Episodes that run until they end would have needed more steps than were left."""


@dataclass(frozen=True)
class Schedule:
    """How long episodes run: at most `horizon` steps.

    With thinning, half of a batch is dropped each time that discounting halves the rewards, and the rest
    count double. The mean return stays unbiased, and the steps go where most of its variance comes from.
    """

    horizon: int
    half_life: float = math.inf

    @classmethod
    def of(cls, problem: Problem, truncation: float, thinned: bool = False) -> "Schedule":
        """Endless episodes stop at the first H for which γ^H is at most `truncation`."""
        discount, horizon = problem.objective.discount, problem.objective.horizon
        if discount == 1:
            return cls(horizon or MAX_HORIZON)
        half_life = math.log(0.5) / math.log(max(discount, 1e-300))
        horizon = horizon or max(1, math.ceil(-half_life * math.log2(truncation)))
        return cls(horizon, half_life if thinned else math.inf)

    @cached_property
    def _halvings(self) -> Array:
        return np.minimum(np.arange(self.horizon) // self.half_life, MOST_HALVINGS).astype(int)

    def kept(self, episodes: int) -> Array:
        """How many of a batch's episodes are still followed at each step."""
        return -(-episodes >> self._halvings)


class Transition(NamedTuple):
    step: int
    episodes: Array | slice  # which of the batch's episodes are still running
    states: Array
    actions: Array
    gains: Array  # what the step adds to each one's return


class Returns(NamedTuple):
    returns: Array
    steps: int
    longest: int  # the steps in the longest episode


def batch_size(problem: Problem) -> int:
    return max(problem.least_batch, int(BATCH / problem.effort))


def batches(problem: Problem, episodes: range, copies: int = 1) -> list[range]:
    """The tasks for the threads."""
    size = max(1, batch_size(problem) // copies)
    return [episodes[piece.start : piece.stop] for piece in split(len(episodes), size)]


def unroll(
    problem: Problem,
    act: Callable[[Array, int, Array | slice], Array],
    draws: Draws,
    schedule: Schedule,
    *,
    copies: int = 1,
    allowance: float = math.inf,
) -> Iterator[Transition]:
    """The steps of one batch, in at most `allowance` steps an episode on average. Thinning keeps each
    run of `copies` episodes together."""
    size, objective = len(draws), problem.objective
    states, running, steps_left = problem.start(draws), np.arange(size), allowance * size
    for step, kept in enumerate((schedule.kept(size // copies) * copies).tolist()):
        if running[-1] >= kept:
            count = int(np.searchsorted(running, kept))
            states, draws, running = states[..., :count].copy(), draws.select(slice(count)), running[:count]
            if count == 0:
                return
        if (steps_left := steps_left - len(running)) < -0.5:
            raise BudgetSpentError
        episodes = slice(len(running)) if running[-1] < len(running) else running
        actions = act(states, step, episodes)
        after, rewards, done, _ = problem.step(states, actions, draws.at(step))
        if step + 1 == objective.horizon:
            rewards = rewards + objective.discount * problem.terminal_rewards(after)
        yield Transition(step, episodes, states, actions, objective.discount**step * size / kept * rewards)
        states = after
        if done is not None and done.any():
            if done.all():
                return
            going = np.flatnonzero(~done)
            states, draws, running = states.take(going, axis=-1), draws.select(going), running[going]


def sample_returns(
    policy: Policy, episodes: range, schedule: Schedule, seed: int, stream: Stream, allowance: float = math.inf
) -> Returns:
    problem, table = policy.problem.under(policy.act) if policy.stationary else policy.problem, None
    if isinstance(problem, TabularProblem) and policy.stationary and problem.model.n_states <= 8 * len(episodes):
        table = policy.act(problem.list_states())  # episodes will visit each state many times

    def act(states: Array, step: int, _: object) -> Array:
        return policy.act(states, step) if table is None else table.take(states)

    def run(batch: range) -> Returns:
        draws, returns, steps = Draws.for_episodes(seed, stream, batch), np.zeros(len(batch)), 0
        for t in unroll(problem, act, draws, schedule, allowance=allowance):
            returns[t.episodes] += t.gains
            steps += len(t.gains)
        return Returns(returns, steps, t.step + 1)

    returns, steps, longest = zip(*parallel_map(run, batches(policy.problem, episodes)), strict=True)
    return Returns(np.concatenate(returns), sum(steps), max(longest))
