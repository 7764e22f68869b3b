"""What may be done in each reach, and what it costs. Arguments are as in `kernels`."""

import numpy as np

from policysearch.ecosystems.tamarisk.constants import reach_prices
from policysearch.numerics.compute import TILE, Array, kernel, wide_vectors

NOTHING, ERADICATE, PLANT, RESTORE = range(4)
TREATMENTS = ("nothing", "eradicate", "plant", "restore")


@kernel
def treatment_costs(states: Array, slots: Array, prices: Array) -> Array:
    """(eradicate, plant and restore, reaches, episodes), infinite where a treatment is not allowed."""
    wide_vectors()
    reaches, episodes = len(slots), states.shape[1]
    costs = np.empty((3, reaches, episodes))
    for r in range(reaches):
        price, size = reach_prices(prices, r), slots[r]
        tamarisk, native = states[r], states[reaches + r]
        eradicate, plant, restore = costs[ERADICATE - 1, r], costs[PLANT - 1, r], costs[RESTORE - 1, r]
        for e in range(episodes):
            invaded = float(tamarisk[e])
            empty = float(np.int32(size - tamarisk[e] - native[e]))
            eradicate[e] = price.eradicate * invaded if invaded > 0 else np.inf
            plant[e] = price.plant * empty if empty > 0 else np.inf
            restore[e] = price.restore * invaded if invaded > 0 else np.inf
    return costs


@kernel
def permits(states: Array, plan: Array, slots: Array, prices: Array, budget: float, max_treated: int) -> Array:
    """What the menu would say, without listing every treatment's cost. An infinite budget is not added up to.

    The slots under each treatment are counted in ten bits of one integer. They are priced when the next reach has
    other prices, or could make them overflow.
    """
    wide_vectors()
    reaches, episodes = plan.shape
    may_overspend = budget < np.inf
    crews = np.zeros(episodes, np.int32)
    counts = np.zeros(episodes, np.int32)
    spent = np.zeros(episodes if may_overspend else 0)
    unpriced = 0  # the most slots that `counts` may hold
    for r in range(reaches):
        invaded, native, treatments = states[r], states[reaches + r], plan[r]
        size = np.int32(slots[r])
        for e in range(episodes):
            treatment, tamarisk = np.uint32(treatments[e]), invaded[e]
            empty = np.int32(size - tamarisk - native[e])
            treated = empty if treatment == PLANT else tamarisk
            needed = np.int32(1) if (treated > 0) & (treatment <= RESTORE) else np.int32(reaches + 1)
            crews[e] += needed if treatment != NOTHING else np.int32(0)  # a forbidden one needs more than there are
            if may_overspend:
                counts[e] += np.int32(treated << np.int32(10 * (RESTORE - (treatment & 3))))
        unpriced += slots[r]
        price = reach_prices(prices, r)
        if r + 1 == reaches or unpriced + slots[r + 1] > 1023 or reach_prices(prices, r + 1)[:3] != price[:3]:
            unpriced = 0
            for e in range(len(spent)):
                eradicated = np.int32(counts[e] >> 20 & 1023)
                planted = np.int32(counts[e] >> 10 & 1023)
                restored = np.int32(counts[e] & 1023)
                spent[e] += price.eradicate * eradicated + price.plant * planted + price.restore * restored
                counts[e] = 0
    within_crews = crews <= np.int32(max_treated)
    return within_crews & (spent <= budget) if may_overspend else within_crews


@kernel
def clear_in_order(
    states: Array, order: Array, treatment: int, prices: Array, budget: float, max_treated: int
) -> Array:
    """Give the invaded reaches this treatment in this order, skipping any that the limits do not allow."""
    wide_vectors()
    episodes = states.shape[1]
    plan = np.empty((len(order), episodes), np.int32)
    money = np.empty(TILE)
    crews = np.empty(TILE, np.int32)
    for first in range(0, episodes, TILE):
        money[:] = budget
        crews[:] = max_treated
        for reach in order:
            price = prices[reach, treatment - 1]
            for i in range(min(TILE, episodes - first)):
                e = np.uint64(first + i)
                tamarisk = states[reach, e]
                left, free = money[i], crews[i]
                treated = (tamarisk > 0) & (free > 0) & (price * tamarisk <= left)
                plan[reach, e] = np.int32(treatment) if treated else np.int32(NOTHING)
                crews[i] = np.int32(free - np.int32(treated))
                money[i] = left + (-price * tamarisk if treated else 0.0)
    return plan
