"""The island network as a sparse matrix.

A *schedule* is every island's running treatment with its steps left. States are in order of schedule, season
and infestation, island 0 the lowest bit. The last is the one with the mainland infested.
"""

import math

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.mdp import TabularMDP, first_pairs
from policysearch.ecosystems.islands import kernels
from policysearch.ecosystems.islands.kernels import LIGHT, MAINLAND, SEASON, STRONG, Network
from policysearch.numerics.compute import Array

CHEAP_SIZE, MAX_SIZE = 2e6, 6e7


def matrix_size(islands: int, network: Network, budget: float) -> float:
    """The entries of the matrix. A treatment starts on an infested island, or runs on either kind."""
    if islands > 12:
        return math.inf
    ways = 2 * network.durations.astype(float) - 1
    pairs = sum(
        math.comb(islands, a)
        * math.comb(islands - a, b)
        * ways[LIGHT] ** a
        * ways[STRONG] ** b
        * 2 ** (islands - a - b)
        for a in range(islands + 1)
        for b in range(islands - a + 1)
        if a * network.costs[LIGHT] + b * network.costs[STRONG] <= budget
    )
    return 2 * pairs * (2**islands + 1)


class StateSpace:
    def __init__(self, islands: int, network: Network, budget: float) -> None:
        self.islands, self.network, self.budget = islands, network, budget
        phases = [(0, 0)] + [(t, left) for t in (LIGHT, STRONG) for left in range(1, network.durations[t])]
        treatments, lefts = np.array(phases).T
        chosen, spent = np.zeros((0, 1), int), np.zeros(1)
        for _ in range(islands):
            parent, phase = np.nonzero(spent[:, None] + network.costs[treatments] <= budget)
            chosen, spent = np.vstack([chosen[:, parent], phase]), spent[parent] + network.costs[treatments[phase]]
        self.schedules = np.vstack([treatments[chosen], lefts[chosen]])
        self._places = len(phases) ** np.arange(islands)[::-1]
        self._keys = self._places @ chosen
        self.count = 2 * len(self._keys) * 2**islands + 1

    def list(self) -> Array:
        order, states = np.arange(self.count - 1), np.zeros((3 * self.islands + 2, self.count), np.int32)
        states[: self.islands, :-1] = order >> np.arange(self.islands)[:, None] & 1
        states[self.islands : SEASON, :-1] = self.schedules[:, order >> self.islands + 1]
        states[SEASON, :-1], states[MAINLAND, -1] = order >> self.islands & 1, 1
        return states

    def index(self, states: Array) -> Array:
        infested, treatments, lefts = np.split(states[:SEASON], 3)
        phases = lefts + (treatments == STRONG) * (self.network.durations[LIGHT] - 1)
        schedule = np.searchsorted(self._keys, self._places @ phases)
        index = (2 * schedule + states[SEASON] << self.islands) + 2 ** np.arange(self.islands) @ infested
        return np.where(states[MAINLAND], self.count - 1, index)

    def build_mdp(self, reward: float) -> TabularMDP:
        states = self.list()
        owners, plan = self._pairs(states)
        before = states.take(owners, axis=1)
        chances = kernels.infestation(before, plan, self.network)
        outcomes = np.empty((len(owners), 2**self.islands + 1))
        outcomes[:, 0], outcomes[:, -1] = 1 - chances[-1], chances[-1]
        for i, chance in enumerate(chances[:-1, :, None]):
            outcomes[:, 2**i : 2 ** (i + 1)] = outcomes[:, : 2**i] * chance
            outcomes[:, : 2**i] *= 1 - chance
        all_clear = kernels.advance(before, plan, np.zeros(chances.shape, bool), self.network.durations)
        successors = self.index(all_clear).astype(np.int32)[:, None] + np.arange(outcomes.shape[1], dtype=np.int32)
        successors[:, -1] = self.count - 1
        starts = np.arange(len(owners) + 1, dtype=np.int32) * outcomes.shape[1]
        matrix = csr_array((outcomes.ravel(), successors.ravel(), starts), (len(owners), self.count))
        matrix.eliminate_zeros()
        codes = 3 ** np.arange(self.islands) @ plan
        return TabularMDP(first_pairs(owners, self.count), codes, reward * (1.0 - before[MAINLAND]), matrix)

    def _pairs(self, states: Array) -> tuple[Array, Array]:
        """The state and the plan of each allowed pair, in order."""
        prices, left = kernels.offers(states, self.network.costs, self.budget)
        owners, plan = np.arange(self.count), np.zeros((0, self.count), np.int32)
        for island in reversed(range(self.islands)):
            costs = np.column_stack([np.zeros(len(owners)), *prices[:, island, owners]])
            parent, treatment = np.nonzero(costs <= left[:, None])
            owners, left = owners[parent], left[parent] - costs[parent, treatment]
            plan = np.vstack([treatment, plan[:, parent]], dtype=np.int32)
        return owners, np.ascontiguousarray(plan)
