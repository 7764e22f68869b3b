"""Episodes under a policy. The loop over time is written here, once."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from policysearch.core.compute import Array, parallel_map, split
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream

BATCH = 4096  # episodes stepped together: enough to hide Python's overhead, few enough to stay in cache


class Transition(NamedTuple):
    step: int
    states: Array
    actions: Array
    rewards: Array


def horizon_for(problem: Problem, truncation: float) -> int:
    """The fewest steps H for which γ^H is at most `truncation`."""
    if problem.discount == 0:
        return 1
    return max(1, math.ceil(math.log(truncation) / math.log(problem.discount)))


def bias_bound(problem: Problem, horizon: int) -> float:
    """The most that stopping after `horizon` steps can change a return: γ^H R_max / (1 - γ)."""
    return problem.discount**horizon * problem.reward_bound / (1 - problem.discount)


def batches(problem: Problem, episodes: range, weight: int = 1) -> list[range]:
    """The tasks for the threads. Where each episode holds `weight` times the usual memory, they are smaller."""
    size = max(1, max(128, int(BATCH / problem.effort)) // weight)
    return [episodes[piece.start : piece.stop] for piece in split(len(episodes), size)]


def unroll(
    problem: Problem, act: Callable[[Array, int], Array], draws: Draws, horizon: int
) -> Iterator[Transition]:
    """The steps of one batch of episodes."""
    states = problem.start(draws)
    for step in range(horizon):
        actions = act(states, step)
        after, rewards = problem.step(states, actions, draws.at(step))
        yield Transition(step, states, actions, rewards)
        states = after


def sample_returns(policy: Policy, episodes: range, horizon: int, seed: int, stream: Stream) -> Array:
    """The discounted return of each episode."""
    problem = policy.problem

    def run(batch: range) -> Array:
        returns = np.zeros(len(batch))
        for transition in unroll(problem, policy.act, Draws.for_episodes(seed, stream, batch), horizon):
            returns += problem.discount**transition.step * transition.rewards
        return returns

    return np.concatenate(parallel_map(run, batches(problem, episodes)))
