"""One step of the island network.

A batch of states is an int32 array (3 x islands + 2, episodes): whether each island is infested, each one's
running treatment, the steps that those have left, the season, and whether the mainland is infested.
A plan is an int32 array (islands, episodes) of the treatment to start on each island.

The inner loops run over episodes, and choose between values instead of branching, so that they vectorise.
"""

from typing import NamedTuple

import numpy as np

from policysearch.numerics.compute import Array, kernel

TREATMENTS = ("none", "light", "strong")
SEASONS = ("wet", "dry")
NONE, LIGHT, STRONG = range(3)
SEASON, MAINLAND = -2, -1  # their rows in a batch of states


class Network(NamedTuple):
    """Chances in a step, and the treatments' terms."""

    between: Array  # (islands, islands): that one infests the other
    from_source: Array  # (islands,): that Papua New Guinea infests it
    to_mainland: Array  # (islands,): that it infests the mainland
    stay: Array  # (4, islands): that it stays infested when untreated in each season, and under each treatment
    costs: Array  # of each treatment, a step
    durations: Array  # of each treatment, in steps


@kernel
def infestation(states: Array, plan: Array, network: Network) -> Array:
    """The chance that each island, and last the mainland, is infested after this step: (islands + 1, episodes)."""
    islands, episodes = plan.shape
    chances = np.ones((islands + 1, episodes))
    # Each row first holds the chance that no island infests that place.
    for i in range(islands + 1):
        spared = chances[i]
        for j in range(islands):
            transmission = network.between[i, j] if i < islands else network.to_mainland[j]
            missed = 1 - transmission
            infested = states[j]
            for e in range(episodes):
                spared[e] *= missed if infested[e] else 1.0
    for i in range(islands):
        wet, dry, light, strong = network.stay[:, i]
        for e in range(episodes):
            treatment = max(states[islands + i, e], plan[i, e])
            untreated = dry if states[SEASON, e] else wet
            unless_light = strong if treatment == STRONG else untreated
            stays = light if treatment == LIGHT else unless_light
            chances[i, e] = stays if states[i, e] else 1 - (1 - network.from_source[i]) * chances[i, e]
    for e in range(episodes):
        chances[islands, e] = 1.0 if states[MAINLAND, e] else 1 - chances[islands, e]
    return chances


@kernel
def advance(states: Array, plan: Array, infested: Array, durations: Array) -> Array:
    """The next states, given which islands, and last the mainland, are `infested` in them.

    There is only one state with the mainland infested, in which all else is 0.
    """
    islands, episodes = plan.shape
    after = np.empty_like(states)
    lost = infested[islands]
    for i in range(islands):
        for e in range(episodes):
            steps = durations[plan[i, e]] if plan[i, e] else states[2 * islands + i, e]
            left = steps - 1
            running = (left > 0) & ~lost[e]
            after[i, e] = infested[i, e] & ~lost[e]
            after[islands + i, e] = max(states[islands + i, e], plan[i, e]) * running
            after[2 * islands + i, e] = left * running
    for e in range(episodes):
        after[SEASON, e] = (1 - states[SEASON, e]) * ~lost[e]
        after[MAINLAND, e] = lost[e]
    return after


@kernel
def offers(states: Array, costs: Array, budget: float) -> tuple[Array, Array]:
    """What may be started in each state. A treatment can start only on an infested island that has none running.

    Returns:
        The prices (2, islands, episodes) of a light and a strong treatment, infinite where they cannot start, and
        the budget (episodes,) that the running treatments leave.
    """
    islands = len(states) // 3
    episodes = states.shape[1]
    prices = np.empty((2, islands, episodes))
    left = np.full(episodes, budget)
    for i in range(islands):
        for e in range(episodes):
            treatable = (states[i, e] > 0) & (states[islands + i, e] == NONE)
            prices[0, i, e] = costs[LIGHT] if treatable else np.inf
            prices[1, i, e] = costs[STRONG] if treatable else np.inf
            left[e] -= costs[states[islands + i, e]]
    return prices, left


@kernel
def permits(states: Array, plan: Array, costs: Array, budget: float) -> Array:
    """Whether each plan starts treatments only where they are offered, and fits the budget with those that run."""
    islands, episodes = plan.shape
    spent = np.zeros(episodes)
    light = costs[LIGHT]
    strong = costs[STRONG]
    for i in range(islands):
        infested = states[i]
        running = states[islands + i]
        started = plan[i]
        for e in range(episodes):
            exists = np.uint32(started[e]) <= STRONG  # a negative number wraps round to a large one
            offered = (infested[e] > 0) & (running[e] == NONE) & exists
            treatment = running[e] + started[e]
            unless_strong = light if treatment == LIGHT else 0.0
            cost = strong if treatment == STRONG else unless_strong
            spent[e] += cost if offered | (started[e] == NONE) else np.inf
    return spent <= budget
