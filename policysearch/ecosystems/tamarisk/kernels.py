"""The batch simulator. Every inner loop runs over episodes without branches, so that it vectorises.

The arguments are:

    states: int32 (2 x reaches, episodes), the tamarisk counts and then the native counts.
    plan: int32 (reaches, episodes), each reach's treatment.
    slots: (reaches,).
    rates, prices: the tables of `constants`, the first in single precision.
    keys, counter: those of `Draws`.

Indices are made unsigned, so that they need no check for being negative.
"""

import numpy as np

from policysearch.core.random import random_unit, scramble
from policysearch.ecosystems.tamarisk.constants import Rates, reach_prices, reach_rates
from policysearch.ecosystems.tamarisk.dispersal import seed_rain
from policysearch.ecosystems.tamarisk.treatments import ERADICATE, PLANT, RESTORE
from policysearch.numerics.compute import ONE, TILE, ZERO, Array, in_place, kernel, one_minus_exp, wide_vectors


@kernel
def start(keys: Array, counter: int, slots: Array) -> Array:
    """Each slot is tamarisk, empty or native with equal chances, by one draw."""
    reaches = len(slots)
    states = np.zeros((2 * reaches, keys.shape[1]), np.int32)
    for reach in range(reaches):
        for _ in range(slots[reach]):
            salt = scramble(counter)
            counter += 1
            for e in range(keys.shape[1]):
                u = random_unit(keys[0, e], keys[1, e], salt)
                states[reach, e] += u < 1 / 3
                states[reaches + reach, e] += u >= 2 / 3
    return states


def slot_lanes(slots: Array) -> tuple[int, ...]:
    """Slots that are handled together. A tuple's length is part of its type, so the loops over it unroll."""
    size = next(size for size in (4, 3, 2, 1) if not (slots % size).any())
    return tuple(range(size))


@kernel
def step(
    states: Array,
    plan: Array,
    keys: Array,
    counter: int,
    order: Array,
    below: Array,
    rates: Array,
    prices: Array,
    lanes: tuple[int, ...],
) -> tuple[Array, Array]:
    """The next states and the rewards. Each reach in turn uses a draw a slot for treatment, and one for seedlings."""
    reaches, episodes = plan.shape
    after = np.empty_like(states)
    rewards = np.zeros(episodes)
    for first in range(0, episodes, TILE):
        count = min(TILE, episodes - first)
        plants = np.zeros((reaches, 2 * count), np.float32)  # tamarisk, and then natives
        _charge(states, plan, first, count, rates, prices, rewards)
        _treat(states, plan, keys, first, counter, rates, lanes, plants)
        rain = seed_rain(plants, order, below, rates)
        _establish(plants, rain, keys, first, counter, rates, lanes, after)
    return after, rewards


@in_place
def _charge(states: Array, plan: Array, first: int, count: int, rates: Array, prices: Array, rewards: Array) -> None:
    """Take the costs of treatment and damage from `rewards`, for `count` episodes from `first`."""
    wide_vectors()
    for r in range(len(plan)):
        price = reach_prices(prices, r)
        slots = int(reach_rates(rates, r).slots)
        for i in range(count):
            e = np.uint64(first + i)
            tamarisk, treatment = states[r, e], plan[r, e]
            invaded = float(tamarisk)
            empty = float(np.int32(slots - tamarisk - states[len(plan) + r, e]))
            clearing = price.eradicate if treatment == ERADICATE else 0.0
            clearing = price.restore if treatment == RESTORE else clearing
            planting = price.plant if treatment == PLANT else 0.0
            damage = price.invaded_reach if invaded > 0 else 0.0
            rewards[e] -= (clearing + price.tamarisk_slot) * invaded + planting * empty + damage


@in_place
def _treat(
    states: Array,
    plan: Array,
    keys: Array,
    first: int,
    counter: int,
    rates: Array,
    lanes: tuple[int, ...],
    plants: Array,
) -> None:
    """Count in `plants` what treatment and death leave. Tamarisk fills slots from one end, natives from the other."""
    wide_vectors()
    count = plants.shape[1] // 2
    for r in range(len(plan)):
        rate = reach_rates(rates, r)
        slots = int(rate.slots)
        restored = rate.eradication * rate.planting
        for group in range(0, slots, len(lanes)):
            for i in range(count):
                e = np.uint64(first + i)
                native_column = np.uint64(count + i)
                tamarisk, native = states[r, e], states[len(plan) + r, e]
                treatment = plan[r, e]
                killed = rate.eradication if (treatment == ERADICATE) | (treatment == RESTORE) else rate.death
                replaced = restored if treatment == RESTORE else ZERO
                planted = rate.planting if treatment == PLANT else ZERO
                invaders, natives = plants[r, i], plants[r, native_column]
                low_key, high_key = keys[0, e], keys[1, e]
                for lane in range(len(lanes)):
                    slot = group + lane
                    u = random_unit(low_key, high_key, scramble(counter + slot))
                    is_tamarisk = np.int32(slot) < tamarisk
                    is_native = np.int32(slots - 1 - slot) < native
                    grows = ONE - rate.death if is_native else planted
                    grows = replaced if is_tamarisk else grows
                    invaders += ONE if is_tamarisk & (u >= killed) else ZERO
                    natives += ONE if u < grows else ZERO
                plants[r, i] = invaders
                plants[r, native_column] = natives
        counter += 2 * slots


@kernel
def _establish(
    plants: Array,
    rain: Array,
    keys: Array,
    first: int,
    counter: int,
    rates: Array,
    lanes: tuple[int, ...],
    after: Array,
) -> None:
    """Write to `after` the plants with their seedlings, which come from a reach's own plants and the others' `rain`."""
    wide_vectors()
    count = plants.shape[1] // 2
    filled = np.empty(count, np.float32)
    invaded = np.empty(count, np.float32)
    for r in range(len(plants)):
        rate = reach_rates(rates, r)
        slots = int(rate.slots)
        tamarisk, native = plants[r, :count], plants[r, count:]
        tamarisk_rain, native_rain = rain[r, :count], rain[r, count:]
        tamarisk_after, native_after = after[r, first:], after[len(plants) + r, first:]
        for i in range(count):
            invading = tamarisk_rain[i] + rate.fecundity * tamarisk[i]
            local = native_rain[i] + rate.fecundity * native[i]
            filled[i], invaded[i] = _establishment(invading, local, rate)
        for i in range(count):
            tamarisk_after[i] = np.int32(tamarisk[i])
            native_after[i] = np.int32(native[i])
        for group in range(0, slots, len(lanes)):
            for i in range(count):
                e = np.uint64(first + i)
                invaders = seedlings = np.int32(0)
                for lane in range(len(lanes)):
                    u = random_unit(keys[0, e], keys[1, e], scramble(counter + slots + group + lane))
                    empty = tamarisk[i] + native[i] < rate.slots - np.float32(group + lane)
                    invaders = np.int32(invaders + (empty & (u < invaded[i])))
                    seedlings = np.int32(seedlings + (empty & (u < filled[i])))
                tamarisk_after[i] += invaders
                native_after[i] += seedlings - invaders
        counter += 2 * slots


@kernel
def _establishment(tamarisk: np.float32, native: np.float32, rate: Rates) -> tuple[np.float32, np.float32]:
    """The chances that an empty slot fills, and that it fills with tamarisk, given Σ fecundity x plants x w of each."""
    invading = rate.outside_tamarisk + rate.seeds * tamarisk
    local = rate.outside_native + rate.seeds * native
    filled = one_minus_exp(invading + local)
    weighted = rate.competition * invading
    return filled, filled * (weighted / max(weighted + local, np.float32(1e-30)))
