"""Exact Bellman backups for Tamarisk from its structure, with no transition matrix.

A backup runs the step backwards:

1. The expectation over establishment, once for each state that treatment and death can leave.
2. Treatment and death, which are independent between reaches, one reach at a time as a small matrix.
   The allowed pairs form a tree with a level per reach, so pairs that agree on their first reaches
   share that work.

States and contents are numbered as in `states`.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from policysearch.core.mdp import KnownMDP, first_pairs
from policysearch.ecosystems.tamarisk.constants import Prices, Rates
from policysearch.ecosystems.tamarisk.dispersal import seed_rain
from policysearch.ecosystems.tamarisk.river import River
from policysearch.ecosystems.tamarisk.states import content_counts, content_index, list_states, reach_contents, strides
from policysearch.ecosystems.tamarisk.treatments import ERADICATE, NOTHING, PLANT, RESTORE, TREATMENTS
from policysearch.numerics.compute import Array, in_place, kernel, parallel_map, split

CHEAP_WORK = 4e7
MAX_WORK = 1.3e9
MOST_REACHES = 15  # whose plans have a 32-bit code
PIECE = 40_000  # the least operations in a task for the thread pool
MOST_PIECES = 32


def work(slots: Array, max_treated: int) -> float:
    """Roughly the operations in a backup. A pair counts as 20, for the memory that it takes."""
    if len(slots) > MOST_REACHES:
        return math.inf
    contents = content_counts(slots)
    treatable = [3 * math.comb(size + 1, 2) for size in slots.tolist()]
    pairs_by_treated = reduce(np.convolve, np.array([contents, treatable], float).T)
    pairs = pairs_by_treated[: max_treated + 1].sum()
    return _seedling_terms(slots) + (20 + max(contents)) * pairs + 1000 * max(contents) ** 2


def _seedling_terms(slots: Array) -> int:
    """The outcomes of establishment, summed over all states."""
    return math.prod(math.comb(size + 4, 4) for size in slots.tolist())


@lru_cache(4)
def _seedling_sizes(reach_slots: tuple[int, ...]) -> tuple[Array, int, int]:
    """The strides, the most outcomes that half of the reaches can have, and `_seedling_terms`."""
    slots = np.array(reach_slots)
    largest_half = math.prod(sorted(content_counts(slots))[len(slots) // 2 :])
    return strides(slots), largest_half, _seedling_terms(slots)


class Level(NamedTuple):
    """The nodes of the pair tree at one reach. Each extends a node of the level before by a row of `matrix`."""

    parents: Array
    rows: Array
    matrix: Array  # (content and treatment, content after treatment and death)


@dataclass(eq=False)
class RiverMDP(KnownMDP):
    slots: Array  # (reaches,)
    counts: Array  # (states, 2 x reaches)
    seedlings: Array  # (states, reaches, 3): the chances that an empty slot gets tamarisk, a native or nothing
    levels: list[Level]  # the nodes of the last level are the pairs

    def expect(self, values: Array) -> Array:
        after = np.empty(self.n_states)
        steps, largest_half, terms = _seedling_sizes(tuple(self.slots.tolist()))

        def expect_piece(piece: range) -> None:
            part = slice(piece.start, piece.stop)
            _expect_seedlings(
                values, self.counts[part], self.seedlings[part], self.slots, steps, largest_half, after[part]
            )

        size = max(1, PIECE * self.n_states // terms, self.n_states // MOST_PIECES)
        parallel_map(expect_piece, split(self.n_states, size))
        return reduce(_expect_reach, self.levels, after[None]).ravel()

    def follow(self, pairs: Array) -> "RiverMDP":
        levels = []
        kept = pairs
        for level in reversed(self.levels):
            rows = level.rows[kept]
            kept, parents = np.unique(level.parents[kept], return_inverse=True)
            levels.append(Level(parents.astype(np.int32), rows, level.matrix))
        first_pair, actions, rewards = self._narrowed(pairs)
        return replace(self, first_pair=first_pair, actions=actions, rewards=rewards, levels=levels[::-1])


def build(river: River, rates: Array, prices: Array, max_treated: int, budget: float) -> RiverMDP:
    """`rates` and `prices` are the tables of `constants`, in double precision."""
    slots = Rates(*rates.T).slots.astype(np.int64)
    levels = []
    state = np.zeros(1, np.int32)  # of each node: its digits so far
    action = np.zeros(1, np.int32)
    treated = np.zeros(1, np.int8)
    spent = np.zeros(1)
    for reach, size in enumerate(slots.tolist()):
        rate = Rates(*rates[reach])
        choices = _reach_choices(size, rate.death, rate.eradication, rate.planting)
        costs = np.append(0, prices[reach, :3])[choices.treatments] * choices.treated_slots
        is_active = choices.treatments != NOTHING
        fits = (treated[:, None] + is_active <= max_treated) & (spent[:, None] <= budget - costs)
        parent, row = (axis.astype(np.int32) for axis in np.nonzero(fits))
        state = state[parent] * choices.matrix.shape[1] + choices.contents[row]
        action = action[parent] + choices.treatments[row] * len(TREATMENTS) ** reach
        treated = treated[parent] + is_active[row]
        spent = spent[parent] + costs[row]
        levels.append(Level(parent, row, choices.matrix))
    order = np.argsort(state.astype(np.int64) << 32 | action)
    last = levels[-1]
    levels[-1] = Level(last.parents[order], last.rows[order], last.matrix)

    states = list_states(slots)
    tamarisk = states[: len(river)]
    price = Prices(*prices.T)
    damage = price.invaded_reach @ (tamarisk > 0) + price.tamarisk_slot @ tamarisk
    return RiverMDP(
        first_pair=first_pairs(state, states.shape[1]),
        actions=action[order],
        rewards=-(spent + damage[state])[order],
        slots=slots,
        counts=states.T.copy(),
        seedlings=_seedling_chances(states, river, rates),
        levels=levels,
    )


class Choices(NamedTuple):
    """Each content of one reach, with each treatment that it allows."""

    treatments: Array
    contents: Array
    treated_slots: Array
    matrix: Array  # (choices, content after treatment and death)


@lru_cache(4)
def _reach_choices(slots: int, death: float, eradication: float, planting: float) -> Choices:
    tamarisk, native = reach_contents(slots)
    treated_slots = np.array([np.ones_like(tamarisk), tamarisk, slots - tamarisk - native, tamarisk])
    treatments, contents = (axis.astype(np.int32) for axis in np.nonzero(treated_slots))
    rows = []
    for treatment, content in zip(treatments.tolist(), contents.tolist(), strict=True):
        killed = eradication if treatment in (ERADICATE, RESTORE) else death
        replaced = killed * planting if treatment == RESTORE else 0.0
        planted = planting if treatment == PLANT else 0.0
        fates = [(1 - killed, replaced)] * tamarisk[content] + [(0, 1 - death)] * native[content]
        fates += [(0, planted)] * (slots - len(fates))
        rows.append(_content_chances(fates)[tamarisk, native])
    return Choices(treatments, contents, treated_slots[treatments, contents], np.array(rows))


def _content_chances(fates: list[tuple[float, float]]) -> Array:
    """P[tamarisk count, native count], given each slot's chances of ending as tamarisk and as a native."""
    chances = np.zeros((len(fates) + 1, len(fates) + 1))
    chances[0, 0] = 1
    for invaded, grown in fates:
        before = chances
        chances = before * max(0, 1 - invaded - grown)
        chances[1:] += invaded * before[:-1]
        chances[:, 1:] += grown * before[:, :-1]
    return chances


def _seedling_chances(states: Array, river: River, rates: Array) -> Array:
    rate = Rates(*rates.T)

    def seeds_per_slot(counts: Array) -> Array:
        plants = counts.astype(float)
        others = seed_rain(plants, river.order, river.below, rates)
        return rate.seeds * (rate.fecundity * plants.T + others.T)

    tamarisk, native = np.split(states, 2)
    invading = rate.outside_tamarisk + seeds_per_slot(tamarisk)
    local = rate.outside_native + seeds_per_slot(native)
    filled = -np.expm1(-invading - local)
    weighted = rate.competition * invading
    share = weighted / np.maximum(weighted + local, 1e-300)
    return np.ascontiguousarray(np.stack([filled * share, filled * (1 - share), 1 - filled], axis=-1))


def _expect_reach(values: Array, level: Level) -> Array:
    """From (nodes of the level before, contents of this and later reaches) to (nodes, contents of later reaches)."""
    values = values.reshape(len(values), level.matrix.shape[1], -1)
    out = np.zeros((len(level.rows), values.shape[2]))

    def apply_piece(piece: range) -> None:
        part = slice(piece.start, piece.stop)
        _apply_rows(values, level.matrix, level.parents[part], level.rows[part], out[part])

    size = max(1, 4 * PIECE // values.shape[2], len(out) // MOST_PIECES)
    parallel_map(apply_piece, split(len(out), size))
    return out


@kernel
def _expect_seedlings(
    values: Array, counts: Array, seedlings: Array, slots: Array, strides: Array, largest_half: int, out: Array
) -> None:
    """Write to `out` each state's expected value after establishment.

    The reaches with empty slots are dealt to two halves in turn. Each half lists its outcomes, as what they add to the
    index and as chances, and the sum runs over the product of the two lists.
    """
    reaches = len(slots)
    offsets = np.empty((2, largest_half), np.uint32)
    chances = np.empty((2, largest_half))
    sizes = np.empty(2, np.int64)
    most_contents = (slots.max() + 1) * (slots.max() + 2) // 2
    contents = np.empty(most_contents, np.int64)
    odds = np.empty(most_contents)
    for s in range(len(out)):
        for half in range(2):
            offsets[half, 0] = 0
            chances[half, 0] = 1.0
            sizes[half] = 1
        base = 0  # what the full reaches add to the index
        half = 0
        for r in range(reaches):
            tamarisk, native = counts[s, r], counts[s, reaches + r]
            if tamarisk + native == slots[r]:
                base += strides[r] * content_index(tamarisk, native, slots[r])
                continue
            fates = seedlings[s, r, 0], seedlings[s, r, 1], seedlings[s, r, 2]
            outcomes = _list_seedlings(tamarisk, native, slots[r], fates, contents, odds)
            size = sizes[half]
            side = np.uint64(half)
            for k in range(outcomes - 1, -1, -1):
                move = np.uint32(strides[r] * contents[k])
                odd = odds[k]
                for i in range(size):
                    place = np.uint64(k * size + i)
                    offsets[side, place] = offsets[side, i] + move
                    chances[side, place] = chances[side, i] * odd
            sizes[half] = size * outcomes
            half = 1 - half
        total = 0.0
        for i in range(sizes[0]):
            origin = np.uint32(base + offsets[0, i])
            inner = 0.0
            for j in range(sizes[1]):
                inner += chances[1, j] * values[origin + offsets[1, j]]
            total += chances[0, i] * inner
        out[s] = total


@in_place
def _list_seedlings(
    tamarisk: int, native: int, slots: int, fates: tuple[float, float, float], contents: Array, odds: Array
) -> int:
    """Write the contents that one reach can grow into and their trinomial odds, and return how many."""
    to_tamarisk, to_native, to_nothing = fates
    empty = slots - tamarisk - native
    count = 0
    invaded = 1.0
    for t in range(empty + 1):
        grown = invaded
        for n in range(empty - t + 1):
            contents[count] = content_index(tamarisk + t, native + n, slots)  # type: ignore[arg-type]
            odds[count] = grown
            for _ in range(empty - t - n):
                odds[count] *= to_nothing
            count += 1
            grown *= to_native * (empty - t - n) / (n + 1)
        invaded *= to_tamarisk * (empty - t) / (t + 1)
    return count


@in_place
def _apply_rows(values: Array, matrix: Array, parents: Array, rows: Array, out: Array) -> None:
    """out[node] += Σ_c matrix[rows[node], c] values[parents[node], c]"""
    _, contents, rest = values.shape
    if rest == 1:  # the last reach has most of the nodes, and no inner loop to spread the overhead on
        for node in range(len(rows)):
            parent, row = np.uint32(parents[node]), np.uint32(rows[node])
            total = matrix[row, 0] * values[parent, 0, 0] + matrix[row, 1] * values[parent, 1, 0]
            total += matrix[row, 2] * values[parent, 2, 0]  # every reach has these three contents
            for c in range(3, contents):
                total += matrix[row, c] * values[parent, c, 0]
            out[node, 0] = total
        return
    for node in range(len(rows)):
        parent, row = np.uint32(parents[node]), np.uint32(rows[node])
        for c in range(contents):
            chance = matrix[row, c]
            if chance > 0:
                for i in range(rest):
                    out[node, i] += chance * values[parent, c, i]
