"""What a policy does in simulated episodes, for the figures that cannot show every state."""

from collections.abc import Iterator

import numpy as np

from policysearch.core.policy import Policy
from policysearch.core.random import Draws, Stream
from policysearch.numerics.compute import Array
from policysearch.simulation.rollouts import Schedule, Start, Transition, actor, unroll


def watch(policy: Policy, steps: int) -> Iterator[Transition]:
    """The first steps of a fixed set of episodes, enough of them for means and shares."""
    return _watch(policy, steps, most_episodes=4000)


def watch_a_few(policy: Policy, steps: int) -> Iterator[Transition]:
    """The first steps of fewer episodes, enough to see where they go."""
    return _watch(policy, steps, most_episodes=600)


def _watch(policy: Policy, steps: int, most_episodes: int) -> Iterator[Transition]:
    problem = policy.problem
    episodes = range(int(np.clip(most_episodes / problem.effort, 20, most_episodes)))
    schedule = Schedule(min(steps, problem.objective.horizon or steps))
    draws = Draws.for_episodes(0, Stream.MONITORING, episodes)
    return unroll(problem, actor(policy), Start(problem.start(draws)), draws, schedule)


def count_treatments(policy: Policy, steps: int) -> tuple[Array, int]:
    """The mean times that each treatment is given to each site, (treatments but the first, sites), and in how many
    steps, which is fewer than was asked where episodes end sooner."""
    problem = policy.problem
    totals = np.zeros(len(problem.actions.options))
    sizes = []
    for transition in watch(policy, steps):
        totals += problem.menu(transition.states).marks(transition.actions).sum(axis=1)
        sizes.append(len(transition.gains))
    return (totals / sizes[0]).reshape(-1, *problem.actions.shape), len(sizes)
