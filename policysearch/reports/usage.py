"""What a policy does in simulated episodes, for the figures that cannot show every state."""

from collections.abc import Iterator

import numpy as np

from policysearch.core.policy import Policy
from policysearch.core.random import Draws, Stream
from policysearch.simulation.rollouts import Schedule, Transition, unroll


def watch(policy: Policy, steps: int) -> Iterator[Transition]:
    """The first steps of a fixed set of episodes."""
    problem = policy.problem
    episodes = range(int(np.clip(4000 / problem.effort, 20, 4000)))
    schedule = Schedule(min(steps, problem.objective.horizon or steps))
    draws = Draws.for_episodes(0, Stream.MONITORING, episodes)
    return unroll(problem, lambda states, step, _: policy.act(states, step), draws, schedule)
