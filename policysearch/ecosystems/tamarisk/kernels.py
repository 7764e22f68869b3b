"""The batch simulator. Every inner loop runs over episodes without branches, so that it vectorises.

A batch of states is an int32 array (2 x reaches, episodes): the tamarisk counts, then the native counts.
"""

from typing import NamedTuple

import numpy as np

from policysearch.core.random import random_unit, scramble
from policysearch.numerics.compute import ONE, TILE, ZERO, Array, in_place, kernel, one_minus_exp, wide_vectors

NOTHING, ERADICATE, PLANT, RESTORE = range(4)
TREATMENTS = ("nothing", "eradicate", "plant", "restore")


class Rates(NamedTuple):
    """The constants of a step, in the precision of the kernel that is given them."""

    slots: np.floating
    death: np.floating
    eradication: np.floating
    planting: np.floating
    upstream: np.floating
    downstream: np.floating
    seeds: np.floating  # that a plant sends to one slot of its own reach
    outside_tamarisk: np.floating  # seeds per slot
    outside_native: np.floating
    competition: np.floating


class Prices(NamedTuple):
    eradicate: float
    plant: float
    restore: float
    invaded_reach: float
    tamarisk_slot: float


@kernel
def disperse(plants: Array, order: Array, below: Array, up: np.floating, down: np.floating) -> Array:
    """Σ_i plants[i] w[i, j] over the other reaches i, for each reach j, in two passes over the tree.

    Swapping `up` and `down` transposes w.
    """
    inflow, offered = np.zeros_like(plants), np.empty_like(plants)
    _spread(plants, order, below, up, down, inflow, offered)
    return inflow


@in_place
def _spread(
    plants: Array, order: Array, below: Array, up: np.floating, down: np.floating, inflow: Array, offered: Array
) -> None:
    """`offered` is what comes to the top of a reach, from below and from all its tributaries."""
    wide_vectors()
    for k in range(len(order) - 1, 0, -1):
        reach, lower = np.uint64(order[k]), np.uint64(below[order[k]])
        for e in range(plants.shape[1]):
            inflow[lower, e] += down * (plants[reach, e] + inflow[reach, e])
    reach = np.uint64(order[0])
    for e in range(plants.shape[1]):
        arrived = inflow[reach, e]
        offered[reach, e], inflow[reach, e] = up * plants[reach, e] + arrived, down * arrived
    for k in range(1, len(order)):
        reach, lower = np.uint64(order[k]), np.uint64(below[order[k]])
        above, mouth = offered[reach], offered[lower]
        for e in range(plants.shape[1]):
            own, arrived = plants[reach, e], inflow[reach, e]
            rising = abs(mouth[e] - down * (own + arrived))  # rounding may leave it just below 0
            above[e], inflow[reach, e] = up * (own + rising) + arrived, down * arrived + up * rising


@kernel
def establishment(tamarisk: np.float32, native: np.float32, rates: Rates) -> tuple[np.float32, np.float32]:
    """The chances that an empty slot fills, and that it fills with tamarisk, given Σ plants x w of each."""
    invading = rates.outside_tamarisk + rates.seeds * tamarisk
    local = rates.outside_native + rates.seeds * native
    filled = one_minus_exp(invading + local)
    weighted = rates.competition * invading
    return filled, filled * (weighted / max(weighted + local, np.float32(1e-30)))


@kernel
def start(keys: Array, counter: int, reaches: int, slots: int) -> Array:
    states = np.zeros((2 * reaches, keys.shape[1]), np.int32)
    for reach in range(reaches):
        for slot in range(slots):
            salt = scramble(counter + reach * slots + slot)
            for e in range(keys.shape[1]):
                u = random_unit(keys[0, e], keys[1, e], salt)
                states[reach, e] += u < 1 / 3
                states[reaches + reach, e] += u >= 2 / 3
    return states


def slot_lanes(slots: int) -> tuple[int, ...]:
    """Slots that are handled together. A tuple's length is part of its type, so the loops over it unroll."""
    return tuple(range(next(size for size in (4, 3, 2, 1) if slots % size == 0)))


@kernel
def step(
    states: Array,
    plan: Array,
    keys: Array,
    counter: int,
    order: Array,
    below: Array,
    rates: Rates,
    prices: Prices,
    lanes: tuple[int, ...],
) -> tuple[Array, Array]:
    """One step, which uses two draws a slot."""
    (reaches, episodes), slots = plan.shape, int(rates.slots)
    after, rewards = np.empty_like(states), np.zeros(episodes)
    for first in range(0, episodes, TILE):
        count = min(TILE, episodes - first)
        plants = np.zeros((reaches, 2 * count), np.float32)  # tamarisk, and then natives
        _charge(states, plan, first, count, slots, prices, rewards)
        _treat(states, plan, keys, first, counter, rates, lanes, plants)
        rain = disperse(plants, order, below, rates.upstream, rates.downstream)
        _establish(plants, rain, keys, first, counter, rates, lanes, after)
    return after, rewards


@in_place
def _charge(states: Array, plan: Array, first: int, count: int, slots: int, prices: Prices, rewards: Array) -> None:
    wide_vectors()
    for r in range(len(plan)):
        for i in range(count):
            e = np.uint64(first + i)  # unsigned, so that it needs no check for a negative index
            tamarisk, treatment = states[r, e], plan[r, e]
            invaded, empty = float(tamarisk), float(np.int32(slots - tamarisk - states[len(plan) + r, e]))
            clearing = prices.eradicate if treatment == ERADICATE else 0.0
            clearing = prices.restore if treatment == RESTORE else clearing
            planting = prices.plant if treatment == PLANT else 0.0
            damage = prices.invaded_reach if invaded > 0 else 0.0
            rewards[e] -= (clearing + prices.tamarisk_slot) * invaded + planting * empty + damage


@in_place
def _treat(
    states: Array,
    plan: Array,
    keys: Array,
    first: int,
    counter: int,
    rates: Rates,
    lanes: tuple[int, ...],
    plants: Array,
) -> None:
    """Treatment and death. Tamarisk fills a reach's slots from one end and natives from the other."""
    wide_vectors()
    slots, count, restored = int(rates.slots), plants.shape[1] // 2, rates.eradication * rates.planting
    for r in range(len(plan)):
        for group in range(0, slots, len(lanes)):
            for i in range(count):
                e, other = np.uint64(first + i), np.uint64(count + i)
                tamarisk, native, treatment = states[r, e], states[len(plan) + r, e], plan[r, e]
                killed = rates.eradication if (treatment == ERADICATE) | (treatment == RESTORE) else rates.death
                replaced = restored if treatment == RESTORE else ZERO
                planted = rates.planting if treatment == PLANT else ZERO
                invaders, natives, low, high = plants[r, i], plants[r, other], keys[0, e], keys[1, e]
                for lane in range(len(lanes)):
                    slot = group + lane
                    u = random_unit(low, high, scramble(counter + 2 * r * slots + slot))
                    is_tamarisk, is_native = np.int32(slot) < tamarisk, np.int32(slots - 1 - slot) < native
                    grows = replaced if is_tamarisk else (ONE - rates.death if is_native else planted)
                    invaders = invaders + ONE if is_tamarisk & (u >= killed) else invaders
                    natives = natives + ONE if u < grows else natives
                plants[r, i], plants[r, other] = invaders, natives


@kernel
def _establish(
    plants: Array,
    rain: Array,
    keys: Array,
    first: int,
    counter: int,
    rates: Rates,
    lanes: tuple[int, ...],
    after: Array,
) -> None:
    """Seedlings, from a reach's own plants and the seed `rain` from the others."""
    wide_vectors()
    slots, count = int(rates.slots), plants.shape[1] // 2
    filled, invaded = np.empty(count, np.float32), np.empty(count, np.float32)
    for r in range(len(plants)):
        tamarisk, native, invading, local = plants[r, :count], plants[r, count:], rain[r, :count], rain[r, count:]
        tamarisk_after, native_after = after[r, first:], after[len(plants) + r, first:]
        for i in range(count):
            filled[i], invaded[i] = establishment(invading[i] + tamarisk[i], local[i] + native[i], rates)
        for i in range(count):
            tamarisk_after[i], native_after[i] = np.int32(tamarisk[i]), np.int32(native[i])
        for group in range(0, slots, len(lanes)):
            for i in range(count):
                invaders, seedlings, e = np.int32(0), np.int32(0), np.uint64(first + i)
                for lane in range(len(lanes)):
                    u = random_unit(keys[0, e], keys[1, e], scramble(counter + (2 * r + 1) * slots + group + lane))
                    empty = tamarisk[i] + native[i] < rates.slots - np.float32(group + lane)
                    invaders = np.int32(invaders + (empty & (u < invaded[i])))
                    seedlings = np.int32(seedlings + (empty & (u < filled[i])))
                tamarisk_after[i] += invaders
                native_after[i] += seedlings - invaders


@kernel
def treatment_costs(states: Array, slots: int, prices: Prices) -> Array:
    """The cost of each active treatment in each reach, infinite where it is not allowed."""
    wide_vectors()
    reaches, episodes = len(states) // 2, states.shape[1]
    costs = np.empty((3, reaches, episodes))
    for r in range(reaches):
        tamarisk, native = states[r], states[reaches + r]
        eradicate, plant, restore = costs[ERADICATE - 1, r], costs[PLANT - 1, r], costs[RESTORE - 1, r]
        for e in range(episodes):
            invaded, empty = float(tamarisk[e]), float(np.int32(slots - tamarisk[e] - native[e]))
            eradicate[e] = prices.eradicate * invaded if invaded > 0 else np.inf
            plant[e] = prices.plant * empty if empty > 0 else np.inf
            restore[e] = prices.restore * invaded if invaded > 0 else np.inf
    return costs


@kernel
def permits(states: Array, plan: Array, slots: int, prices: Array, budget: float, max_treated: int) -> Array:
    """What the menu would say, without listing every treatment's cost. `prices` are those of the active treatments.

    The slots under each treatment are counted in ten bits of one integer, and are priced before those can overflow.
    """
    wide_vectors()
    reaches, episodes = plan.shape
    eradicate_price, plant_price, restore_price = prices
    may_overspend = max_treated * slots * prices.max() > budget
    crews, counts = np.zeros(episodes, np.int32), np.zeros(episodes, np.int32)
    spent = np.zeros(episodes if may_overspend else 0)
    for r in range(reaches):
        invaded, native, treatments = states[r], states[reaches + r], plan[r]
        for e in range(episodes):
            treatment, tamarisk = np.uint32(treatments[e]), invaded[e]
            empty = np.int32(np.int32(slots) - tamarisk - native[e])
            treated = empty if treatment == PLANT else tamarisk
            needed = np.int32(1) if (treated > 0) & (treatment <= RESTORE) else np.int32(reaches + 1)
            crews[e] += needed if treatment != NOTHING else np.int32(0)  # a forbidden one needs more than there are
            if may_overspend:
                counts[e] += np.int32(treated << np.int32(10 * (RESTORE - (treatment & 3))))
        if (r + 1) % (1023 // slots) == 0 or r + 1 == reaches:
            for e in range(len(spent)):
                eradicated = np.int32(counts[e] >> 20 & 1023)
                planted = np.int32(counts[e] >> 10 & 1023)
                restored = np.int32(counts[e] & 1023)
                spent[e] += eradicate_price * eradicated + plant_price * planted + restore_price * restored
                counts[e] = 0
    within_crews = crews <= np.int32(max_treated)
    return within_crews & (spent <= budget) if may_overspend else within_crews


@kernel
def clear_in_order(states: Array, order: Array, treatment: int, price: float, budget: float, max_treated: int) -> Array:
    """Give the invaded reaches this treatment in this order, skipping any that the limits do not allow."""
    wide_vectors()
    episodes = states.shape[1]
    plan = np.empty((len(order), episodes), np.int32)
    money, crews = np.empty(TILE), np.empty(TILE, np.int32)
    for first in range(0, episodes, TILE):
        money[:], crews[:] = budget, max_treated
        for reach in order:
            for i in range(min(TILE, episodes - first)):
                tamarisk, left, free = states[reach, np.uint64(first + i)], money[i], crews[i]
                treated = (tamarisk > 0) & (free > 0) & (price * tamarisk <= left)
                plan[reach, np.uint64(first + i)] = np.int32(treatment) if treated else np.int32(NOTHING)
                crews[i], money[i] = (
                    np.int32(free - 1) if treated else free,
                    left - price * tamarisk if treated else left,
                )
    return plan
