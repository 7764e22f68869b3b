"""Exact Bellman backups for Tamarisk from its structure, with no transition matrix.

A reach's *content* is its pair of counts. A state's index has the contents as digits, reach 0 the highest.
A backup runs the step backwards:

1. The expectation over establishment, once for each state that treatment and death can leave.
2. Treatment and death, which are independent between reaches, one reach at a time as a small matrix.
   The allowed pairs form a tree with a level per reach, so pairs that agree on their first reaches
   share that work.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from policysearch.core.mdp import KnownMDP, first_pairs
from policysearch.ecosystems.tamarisk import kernels
from policysearch.ecosystems.tamarisk.river import River
from policysearch.numerics.compute import Array, in_place, kernel, parallel_map, split

CHEAP_WORK, MAX_WORK = 4e7, 1.3e9
PIECE, MOST_PIECES = 40_000, 32  # the least operations in a task for the thread pool, and the most tasks


def work(reaches: int, slots: int, max_treated: int) -> float:
    """Roughly the operations in a backup. A pair counts as 20, for the memory that it takes."""
    if reaches > 15:
        return math.inf
    contents, treatable = math.comb(slots + 2, 2), 3 * math.comb(slots + 1, 2)
    pairs = sum(math.comb(reaches, k) * treatable**k * contents ** (reaches - k) for k in range(max_treated + 1))
    return math.comb(slots + 4, 4) ** reaches + (20 + contents) * pairs + 1000 * contents**2


def reach_contents(slots: int) -> tuple[Array, Array]:
    """The tamarisk and native counts of each content."""
    tamarisk, occupied = np.triu_indices(slots + 1)
    return tamarisk, occupied - tamarisk


@kernel
def content_index(tamarisk: Array, native: Array, slots: int) -> Array:
    return tamarisk * (2 * slots + 3 - tamarisk) // 2 + native


def strides(reaches: int, slots: int) -> Array:
    return math.comb(slots + 2, 2) ** np.arange(reaches)[::-1]


def list_states(reaches: int, slots: int) -> Array:
    tamarisk, native = reach_contents(slots)
    contents = np.indices((len(tamarisk),) * reaches, np.int32).reshape(reaches, -1)
    return np.concatenate([tamarisk[contents], native[contents]], dtype=np.int32)


def start_distribution(reaches: int, slots: int) -> Array:
    tamarisk, native = reach_contents(slots)
    chances = comb(slots, tamarisk) * comb(slots - tamarisk, native) / 3.0**slots
    return reduce(np.kron, [chances] * reaches)


class Level(NamedTuple):
    """The nodes of the pair tree at one reach: each extends a parent by a row of the reach's matrix."""

    parents: Array
    rows: Array


@dataclass(eq=False)
class RiverMDP(KnownMDP):
    slots: int
    counts: Array  # (states, 2 x reaches)
    seedlings: Array  # (states, reaches, 3): the chances that an empty slot gets tamarisk, a native or nothing
    matrix: Array  # (content and treatment, content after treatment and death)
    levels: list[Level]  # the nodes of the last level are the pairs

    def expect(self, values: Array) -> Array:
        reaches = len(self.levels)
        terms = math.comb(self.slots + 4, 4) ** reaches
        after = np.empty(self.n_states)
        model = self.counts, self.seedlings, self.slots, strides(reaches, self.slots)
        pieces = split(self.n_states, max(1, PIECE * self.n_states // terms, self.n_states // MOST_PIECES))
        parallel_map(lambda piece: _expect_seedlings(values, *model, piece.start, piece.stop, after), pieces)
        return reduce(self._expect_reach, self.levels, after[None]).ravel()

    def _expect_reach(self, values: Array, level: Level) -> Array:
        values = values.reshape(len(values), self.matrix.shape[1], -1)
        out = np.zeros((len(level.rows), values.shape[2]))
        pieces = [
            slice(p.start, p.stop)
            for p in split(len(out), max(1, 4 * PIECE // values.shape[2], len(out) // MOST_PIECES))
        ]
        parallel_map(lambda p: _apply_rows(values, self.matrix, level.parents[p], level.rows[p], out[p]), pieces)
        return out

    def follow(self, pairs: Array) -> "RiverMDP":
        levels, kept = [], pairs
        for level in reversed(self.levels):
            rows = level.rows[kept]
            kept, parents = np.unique(level.parents[kept], return_inverse=True)
            levels.append(Level(parents.astype(np.int32), rows))
        return RiverMDP(*self._narrowed(pairs), self.slots, self.counts, self.seedlings, self.matrix, levels[::-1])


def build(
    states: Array, river: River, rates: kernels.Rates, prices: kernels.Prices, max_treated: int, budget: float
) -> RiverMDP:
    slots = int(rates.slots)
    tamarisk, native = reach_contents(slots)
    active = kernels.treatment_costs(np.array([tamarisk, native], np.int32), slots, prices)[:, 0]
    costs = np.vstack([np.zeros(len(tamarisk)), active])
    treatments, contents = (axis.astype(np.int32) for axis in np.nonzero(np.isfinite(costs)))
    costs = costs[treatments, contents]
    rows = zip(tamarisk[contents], native[contents], treatments.tolist(), strict=True)
    matrix = np.array([_treated_contents(*row, rates) for row in rows])

    levels = []
    state, action, treated, spent = np.zeros(1, np.int32), np.zeros(1, np.int32), np.zeros(1, np.int8), np.zeros(1)
    for reach in range(len(river)):
        fits = (treated[:, None] + (treatments > 0) <= max_treated) & (spent[:, None] <= budget - costs)
        parent, row = (axis.astype(np.int32) for axis in np.nonzero(fits))
        state, action = state[parent] * len(tamarisk) + contents[row], action[parent] + treatments[row] * 4**reach
        treated, spent = treated[parent] + (treatments[row] > 0), spent[parent] + costs[row]
        levels.append(Level(parent, row))
    order = np.argsort(state.astype(np.int64) << 32 | action)
    levels[-1] = Level(levels[-1].parents[order], levels[-1].rows[order])

    invaders = states[: len(river)]
    damage = prices.invaded_reach * (invaders > 0).sum(axis=0) + prices.tamarisk_slot * invaders.sum(axis=0)
    pairs = first_pairs(state, states.shape[1]), action[order], -(spent + damage[state])[order]
    return RiverMDP(*pairs, slots, states.T.copy(), _seedling_chances(states, river, rates), matrix, levels)


def _treated_contents(tamarisk: int, native: int, treatment: int, rates: kernels.Rates) -> Array:
    """The distribution of a reach's content after treatment and death."""
    slots = int(rates.slots)
    killed = rates.eradication if treatment in (kernels.ERADICATE, kernels.RESTORE) else rates.death
    replaced = killed * rates.planting * (treatment == kernels.RESTORE)
    planted = rates.planting * (treatment == kernels.PLANT)
    fates = [(1 - killed, replaced)] * tamarisk + [(0, 1 - rates.death)] * native
    fates += [(0, planted)] * (slots - len(fates))
    chances = np.zeros((slots + 1, slots + 1))
    chances[0, 0] = 1
    for invaded, grown in fates:
        before, chances = chances, chances * max(0, 1 - invaded - grown)
        chances[1:] += invaded * before[:-1]
        chances[:, 1:] += grown * before[:, :-1]
    return chances[reach_contents(slots)]


def _seedling_chances(states: Array, river: River, rates: kernels.Rates) -> Array:
    def rain(plants: Array) -> Array:
        others = kernels.disperse(plants, river.order, river.below, rates.upstream, rates.downstream)
        return rates.seeds * (plants + others).T

    invading = rates.outside_tamarisk + rain(states[: len(river)].astype(float))
    local = rates.outside_native + rain(states[len(river) :].astype(float))
    filled, weighted = -np.expm1(-invading - local), rates.competition * invading
    share = weighted / np.maximum(weighted + local, 1e-300)
    return np.ascontiguousarray(np.stack([filled * share, filled * (1 - share), 1 - filled], axis=-1))


@kernel
def _expect_seedlings(
    values: Array, counts: Array, seedlings: Array, slots: int, strides: Array, first: int, last: int, out: Array
) -> None:
    """Sum over each state's outcomes, which are listed as the product of two halves of the river."""
    reaches, contents = len(strides), (slots + 1) * (slots + 2) // 2
    most = contents ** ((reaches + 1) // 2)
    offsets, chances, sizes = np.empty((2, most), np.uint32), np.empty((2, most)), np.empty(2, np.int64)
    moves, odds = np.empty(contents, np.int64), np.empty(contents)
    for s in range(np.uint64(first), np.uint64(last)):
        for half in range(2):
            offsets[half, 0], chances[half, 0], sizes[half] = 0, 1.0, 1
        base, half = 0, 0
        for r in range(reaches):
            tamarisk, native = counts[s, r], counts[s, reaches + r]
            if tamarisk + native == slots:
                base += strides[r] * content_index(tamarisk, native, slots)
                continue
            outcomes, size = (
                _list_seedlings(
                    tamarisk, native, slots, (seedlings[s, r, 0], seedlings[s, r, 1], seedlings[s, r, 2]), moves, odds
                ),
                sizes[half],
            )
            for k in range(outcomes - 1, -1, -1):
                side, move, odd = np.uint64(half), np.uint32(strides[r] * moves[k]), odds[k]
                for i in range(size):
                    place = np.uint64(k * size + i)
                    offsets[side, place], chances[side, place] = offsets[side, i] + move, chances[side, i] * odd
            sizes[half], half = size * outcomes, 1 - half
        total = 0.0
        for i in range(sizes[0]):
            inner, origin = 0.0, np.uint32(base + offsets[0, i])
            for j in range(sizes[1]):
                inner += chances[1, j] * values[origin + offsets[1, j]]
            total += chances[0, i] * inner
        out[s] = total


@in_place
def _list_seedlings(
    tamarisk: int, native: int, slots: int, chance: tuple[float, ...], contents: Array, odds: Array
) -> int:
    """Write the contents that one reach can grow into and their trinomial odds, and return how many."""
    empty, count, invaded = slots - tamarisk - native, 0, 1.0
    for t in range(empty + 1):
        grown = invaded
        for n in range(empty - t + 1):
            contents[count] = content_index(tamarisk + t, native + n, slots)  # type: ignore[arg-type]
            odds[count] = grown
            for _ in range(empty - t - n):
                odds[count] *= chance[2]
            count += 1
            grown *= chance[1] * (empty - t - n) / (n + 1)
        invaded *= chance[0] * (empty - t) / (t + 1)
    return count


@in_place
def _apply_rows(values: Array, matrix: Array, parents: Array, rows: Array, out: Array) -> None:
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
