"""The batch simulator. Every inner loop runs over episodes without branches, so that it vectorises.

A batch of states is an int32 array (2 x reaches, episodes): the tamarisk counts, then the native counts.
"""

from typing import NamedTuple

import numpy as np

from policysearch.core.compute import ONE, ZERO, Array, kernel, one_minus_exp
from policysearch.core.random import random_unit, scramble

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
    inflow, rising = np.zeros_like(plants), np.zeros_like(plants)
    for reach in order[:0:-1]:
        own, arrived, onward = plants[reach], inflow[reach], inflow[below[reach]]
        for e in range(len(own)):
            onward[e] += down * (own[e] + arrived[e])
    for reach in order[1:]:
        own, arrived, entering = plants[reach], inflow[reach], rising[reach]
        lower, confluence, climbed = plants[below[reach]], inflow[below[reach]], rising[below[reach]]
        for e in range(len(own)):
            from_siblings = confluence[e] - down * (own[e] + arrived[e])
            entering[e] = up * (lower[e] + climbed[e]) + from_siblings
    for reach in range(len(plants)):
        arrived, entering = inflow[reach], rising[reach]
        for e in range(len(arrived)):
            arrived[e] = down * arrived[e] + up * entering[e]
    return inflow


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
) -> tuple[Array, Array]:
    """One step, which uses two draws a slot."""
    reaches, episodes = plan.shape
    slots = int(rates.slots)
    rewards = np.zeros(episodes)
    tamarisk, native = np.zeros(plan.shape, np.float32), np.zeros(plan.shape, np.float32)
    for r in range(reaches):
        before = states[r], states[reaches + r], plan[r]
        _charge(*before, slots, prices, rewards)
        _treat(*before, keys, counter + 2 * r * slots, rates, tamarisk[r], native[r])
    invading = disperse(tamarisk, order, below, rates.upstream, rates.downstream)
    local = disperse(native, order, below, rates.upstream, rates.downstream)
    after = np.empty_like(states)
    for r in range(reaches):
        draw = counter + (2 * r + 1) * slots
        _establish(tamarisk[r], native[r], invading[r], local[r], keys, draw, rates, after[r], after[reaches + r])
    return after, rewards


@kernel
def _charge(tamarisk: Array, native: Array, plan: Array, slots: int, prices: Prices, rewards: Array) -> None:
    for e in range(len(plan)):
        invaded, empty, treatment = float(tamarisk[e]), float(np.int32(slots - tamarisk[e] - native[e])), plan[e]
        clearing = prices.eradicate if treatment == ERADICATE else 0.0
        clearing = prices.restore if treatment == RESTORE else clearing
        planting = prices.plant if treatment == PLANT else 0.0
        damage = prices.invaded_reach if invaded > 0 else 0.0
        rewards[e] -= (clearing + prices.tamarisk_slot) * invaded + planting * empty + damage


@kernel
def _treat(
    tamarisk: Array,
    native: Array,
    plan: Array,
    keys: Array,
    counter: int,
    rates: Rates,
    tamarisk_left: Array,
    native_left: Array,
) -> None:
    """Treatment and death in one reach. Tamarisk fills the slots from one end and natives from the other."""
    low, high, slots = keys[0], keys[1], int(rates.slots)
    restored = rates.eradication * rates.planting
    for slot in range(slots):
        salt, front, back = scramble(counter + slot), np.int32(slot), np.int32(slots - 1 - slot)
        for e in range(len(plan)):
            u, treatment = random_unit(low[e], high[e], salt), plan[e]
            is_tamarisk, is_native = front < tamarisk[e], back < native[e]
            killed = rates.eradication if (treatment == ERADICATE) | (treatment == RESTORE) else rates.death
            replaced = restored if treatment == RESTORE else ZERO
            planted = rates.planting if treatment == PLANT else ZERO
            grows = replaced if is_tamarisk else (ONE - rates.death if is_native else planted)
            tamarisk_left[e] += ONE if is_tamarisk & (u >= killed) else ZERO
            native_left[e] += ONE if u < grows else ZERO


@kernel
def _establish(
    tamarisk: Array,
    native: Array,
    invading: Array,
    local: Array,
    keys: Array,
    counter: int,
    rates: Rates,
    tamarisk_after: Array,
    native_after: Array,
) -> None:
    """Seedlings in one reach. The seed rain from other reaches, `invading` and `local`, is overwritten."""
    low, high, filled, invaded = keys[0], keys[1], local, invading
    for e in range(len(tamarisk)):
        filled[e], invaded[e] = establishment(invading[e] + tamarisk[e], local[e] + native[e], rates)
    for e in range(len(tamarisk)):
        tamarisk_after[e], native_after[e] = np.int32(tamarisk[e]), np.int32(native[e])
    for slot in range(int(rates.slots)):
        salt, back = scramble(counter + slot), rates.slots - np.float32(slot)
        for e in range(len(tamarisk)):
            u, empty = random_unit(low[e], high[e], salt), tamarisk[e] + native[e] < back
            tamarisk_after[e] += empty & (u < invaded[e])
            native_after[e] += empty & (u >= invaded[e]) & (u < filled[e])


@kernel
def treatment_costs(states: Array, slots: int, prices: Prices) -> Array:
    """The cost of each active treatment in each reach, infinite where it is not allowed."""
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
def restore_in_order(states: Array, order: Array, price: float, budget: float, max_treated: int) -> Array:
    """Restore the invaded reaches in this order, skipping any that the limits do not allow."""
    episodes = states.shape[1]
    plan = np.empty((len(order), episodes), np.int32)
    money, crews = np.full(episodes, budget), np.full(episodes, max_treated, np.int32)
    for reach in order:
        tamarisk, treatment = states[reach], plan[reach]
        for e in range(episodes):
            cost = price * tamarisk[e]
            treated = (tamarisk[e] > 0) & (crews[e] > 0) & (cost <= money[e])
            treatment[e] = RESTORE * treated
            crews[e] -= treated
            money[e] -= cost * treated
    return plan
