"""Episodes under a policy. The loop over time is written here, once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from policysearch.core.action_check import checked
from policysearch.core.objective import MAX_HORIZON
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array, parallel_map, split
from policysearch.problems.tabular.model import TabularProblem

BATCH = 8192  # episodes stepped together: enough to hide Python's overhead, few enough to stay in cache
MOST_HALVINGS = 4
LONGEST_EPISODE = 10**7  # steps


class BudgetSpentError(Exception):
    """Episodes that run until they end would have needed more steps than were left."""


class Origin(NamedTuple):
    """Where and when episodes begin, if not at the problem's own start."""

    state: Array  # a batch; episodes take its states in turn
    step: int = 0


@dataclass(frozen=True)
class Schedule:
    """How long episodes run: at most `horizon` steps.

    With thinning, half of a batch is dropped each time that discounting halves the rewards, and the rest
    count double. The mean return stays unbiased, and the steps go where most of its variance comes from.
    """

    horizon: int
    half_life: float = math.inf
    origin: Origin | None = None

    @classmethod
    def of(cls, problem: Problem, truncation: float, thinned: bool = False, origin: Origin | None = None) -> "Schedule":
        """Endless episodes stop at the first H for which γ^H is at most `truncation`."""
        discount, horizon = problem.objective.discount, problem.objective.horizon
        if horizon and origin:
            horizon -= origin.step
        if discount == 1:
            return cls(horizon or MAX_HORIZON, origin=origin)
        half_life = math.log(0.5) / math.log(max(discount, 1e-300))
        horizon = horizon or max(1, math.ceil(-half_life * math.log2(truncation)))
        return cls(horizon, half_life if thinned else math.inf, origin)

    @cached_property
    def _halvings(self) -> Array:
        if self.horizon > LONGEST_EPISODE:
            raise PolicySearchError(
                f"At this discount an episode takes {self.horizon:,} steps, and at most {LONGEST_EPISODE:,} are "
                "simulated; lower problem.discount, or for a known model use solve, or evaluate without episodes."
            )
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
    tail: float  # the sum of the sizes of the gains in the last quarter of the horizon, where rewards have no bound
    bulk: float  # and in all steps

    @property
    def tail_share(self) -> float:
        return self.tail / self.bulk if self.bulk else 0.0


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
    size = len(draws)
    objective = problem.objective
    origin = schedule.origin
    if origin:
        states, first = origin.state.take(np.arange(size), axis=-1, mode="wrap"), origin.step
    else:
        states, first = problem.start(draws), 0
    running, steps_left = np.arange(size), allowance * size
    for step, kept in enumerate((schedule.kept(size // copies) * copies).tolist()):
        if running[-1] >= kept:
            count = int(np.searchsorted(running, kept))
            states, draws, running = states[..., :count].copy(), draws.select(slice(count)), running[:count]
            if count == 0:
                return
        if (steps_left := steps_left - len(running)) < -0.5:
            raise BudgetSpentError
        episodes = slice(len(running)) if running[-1] < len(running) else running
        actions = checked(problem, states, act(states, first + step, episodes))
        after, rewards, done, _ = problem.step(states, actions, draws.at(step))
        if first + step + 1 == objective.horizon:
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
    problem, table = policy.problem, None

    def rule(states: Array) -> Array:
        return checked(problem, states, policy.act(states))

    problem = problem.under(rule) if policy.stationary else problem
    if isinstance(problem, TabularProblem) and policy.stationary and problem.model.n_states <= 8 * len(episodes):
        table = rule(problem.list_states())  # episodes will visit each state many times

    def act(states: Array, step: int, _: object) -> Array:
        return policy.act(states, step) if table is None else table.take(states)

    def run(batch: range) -> Returns:
        draws, returns, steps = Draws.for_episodes(seed, stream, batch), np.zeros(len(batch)), 0
        sizes = np.zeros(2)  # before the last quarter, and in it
        for t in unroll(problem, act, draws, schedule, allowance=allowance):
            returns[t.episodes] += t.gains
            steps += len(t.gains)
            if problem.reward_range is None:
                sizes[int(4 * (t.step + 1) > 3 * schedule.horizon)] += np.abs(t.gains).sum()
        return Returns(returns, steps, t.step + 1, sizes[1], sizes.sum())

    returns, steps, longest, tails, bulks = zip(*parallel_map(run, batches(policy.problem, episodes)), strict=True)
    return Returns(np.concatenate(returns), sum(steps), max(longest), sum(tails), sum(bulks))
