"""The states that a policy meets, each about as often as it counts in the objective."""

import math
from typing import NamedTuple

import numpy as np

from policysearch.core.policy import Policy
from policysearch.core.random import Draws, Stream
from policysearch.numerics.compute import Array
from policysearch.simulation.rollouts import Schedule, Start, actor, unroll


class StatesMet(NamedTuple):
    states: Array  # a batch, with all that is hidden concealed
    steps: int  # that it took to find them


def states_met(
    policy: Policy, episodes: range, schedule: Schedule, seed: int, stream: Stream, limit: float = math.inf
) -> StatesMet:
    """Run one batch of episodes, and keep each state with a chance in proportion to its discount.

    Raises:
        BudgetSpentError: if that takes more than `limit` steps.
    """
    problem = policy.problem
    draws = Draws.for_episodes(seed, stream, episodes)
    generator = np.random.default_rng([seed, stream, episodes.start])
    followed = schedule.kept(len(episodes)) / len(episodes)
    batches = []
    steps = 0
    for transition in unroll(problem, actor(policy), Start(problem.start(draws)), draws, schedule, limit=limit):
        count = len(transition.gains)
        chance = problem.objective.discount**transition.step / followed[transition.step]
        batches.append(transition.states[..., generator.random(count) < chance])
        steps += count
    return StatesMet(problem.conceal(np.concatenate(batches, axis=-1)), steps)
