"""One step of the island network.

A batch of states is an int32 array (3 x islands + 2, episodes): whether each island is infested, each one's
running treatment, the steps that those have left, the season, and whether the mainland is infested.
"""

from typing import NamedTuple

import numpy as np

from policysearch.numerics.compute import Array, kernel

TREATMENTS, SEASONS = ("none", "light", "strong"), ("wet", "dry")
NONE, LIGHT, STRONG = range(3)
SEASON, MAINLAND = -2, -1


class Network(NamedTuple):
    """Chances in a step, and the treatments' terms."""

    between: Array  # (islands, islands): that one infests the other
    from_source: Array
    to_mainland: Array
    stay: Array  # (4, islands): that it stays infested when untreated in each season, and under each treatment
    costs: Array  # of each treatment, a step
    durations: Array


@kernel
def infestation(states: Array, plan: Array, network: Network) -> Array:
    """The chance that each island, and last the mainland, is infested after this step."""
    islands, episodes = plan.shape
    chances = np.ones((islands + 1, episodes))
    for i in range(islands + 1):
        spared = chances[i]
        for j in range(islands):
            missed, infested = 1 - (network.between[i, j] if i < islands else network.to_mainland[j]), states[j]
            for e in range(episodes):
                spared[e] *= missed if infested[e] else 1.0
    for i in range(islands):
        wet, dry, light, strong = network.stay[:, i]
        for e in range(episodes):
            treatment = max(states[islands + i, e], plan[i, e])
            stays = dry if states[SEASON, e] else wet
            stays = light if treatment == LIGHT else strong if treatment == STRONG else stays
            chances[i, e] = stays if states[i, e] else 1 - (1 - network.from_source[i]) * chances[i, e]
    for e in range(episodes):
        chances[islands, e] = 1.0 if states[MAINLAND, e] else 1 - chances[islands, e]
    return chances


@kernel
def advance(states: Array, plan: Array, infested: Array, durations: Array) -> Array:
    """The next states, given what is `infested` in them. There is one state with the mainland infested: all else 0."""
    islands, episodes = plan.shape
    after, lost = np.empty_like(states), infested[islands]
    for i in range(islands):
        for e in range(episodes):
            left = (durations[plan[i, e]] if plan[i, e] else states[2 * islands + i, e]) - 1
            running = (left > 0) & ~lost[e]
            after[i, e] = infested[i, e] & ~lost[e]
            after[islands + i, e] = max(states[islands + i, e], plan[i, e]) * running
            after[2 * islands + i, e] = left * running
    for e in range(episodes):
        after[SEASON, e], after[MAINLAND, e] = (1 - states[SEASON, e]) * ~lost[e], lost[e]
    return after


@kernel
def offers(states: Array, costs: Array, budget: float) -> tuple[Array, Array]:
    """What it costs to start each treatment on each island, infinite where that is not allowed, and the budget left."""
    islands, episodes = len(states) // 3, states.shape[1]
    prices, left = np.empty((2, islands, episodes)), np.full(episodes, budget)
    for i in range(islands):
        for e in range(episodes):
            free = (states[i, e] > 0) & (states[islands + i, e] == NONE)
            prices[0, i, e] = costs[LIGHT] if free else np.inf
            prices[1, i, e] = costs[STRONG] if free else np.inf
            left[e] -= costs[states[islands + i, e]]
    return prices, left


@kernel
def permits(states: Array, plan: Array, costs: Array, budget: float) -> Array:
    """Whether each plan starts treatments only where they are offered, and fits the budget with those that run."""
    islands, episodes = plan.shape
    spent, light, strong = np.zeros(episodes), costs[LIGHT], costs[STRONG]
    for i in range(islands):
        infested, running, started = states[i], states[islands + i], plan[i]
        for e in range(episodes):
            offered = (infested[e] > 0) & (running[e] == NONE) & (np.uint32(started[e]) <= STRONG)
            treatment = running[e] + started[e]
            cost = strong if treatment == STRONG else (light if treatment == LIGHT else 0.0)
            spent[e] += cost if offered | (started[e] == NONE) else np.inf
    return spent <= budget
