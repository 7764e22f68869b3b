"""The island network as a sparse matrix.

An island's *phase* is its running treatment with the steps that this has left. A *schedule* is every island's phase.
With n islands, a state's index is (2 x schedule + season) x 2^n + infestation, where the infestation has a bit for each
island, island 0 the lowest. One more state comes last: that with the mainland infested.
"""

import math

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.mdp import TabularMDP, first_pairs
from policysearch.ecosystems.islands import kernels
from policysearch.ecosystems.islands.kernels import LIGHT, MAINLAND, NONE, SEASON, STRONG, Network
from policysearch.numerics.compute import Array

# In entries of the transition matrix:
CHEAP_SIZE = 2e6
MAX_SIZE = 6e7


def matrix_size(islands: int, network: Network, budget: float) -> float:
    """The entries of the transition matrix, counted without listing the states."""
    if islands > 12:
        return math.inf
    # A treatment of d steps starts on an infested island, or is in one of d - 1 later steps on either kind.
    ways = 2 * network.durations.astype(float) - 1
    pairs_per_season = 0.0
    for light in range(islands + 1):
        for strong in range(islands - light + 1):
            if light * network.costs[LIGHT] + strong * network.costs[STRONG] <= budget:
                placements = math.comb(islands, light) * math.comb(islands - light, strong)
                untreated = islands - light - strong
                pairs_per_season += placements * ways[LIGHT] ** light * ways[STRONG] ** strong * 2**untreated
    outcomes = 2**islands + 1
    return 2 * pairs_per_season * outcomes


class StateSpace:
    """The states whose running treatments fit the budget.

    Attributes:
        schedules: (2 x islands, schedules): each island's treatment, and then each one's steps left.
        count: the number of states.
    """

    def __init__(self, islands: int, network: Network, budget: float) -> None:
        self.islands = islands
        self.network = network
        self.budget = budget

        phases = [(NONE, 0)]
        for treatment in (LIGHT, STRONG):
            phases += [(treatment, left) for left in range(1, network.durations[treatment])]
        treatments, steps_left = np.array(phases).T
        chosen = _affordable_schedules(islands, network.costs[treatments], budget)
        self.schedules = np.vstack([treatments[chosen], steps_left[chosen]])

        # A schedule's key has its phases as digits, island 0 the highest, so the keys are sorted.
        self._place_values = len(phases) ** np.arange(islands)[::-1]
        self._keys = self._place_values @ chosen
        self.count = 2 * len(self._keys) * 2**islands + 1

    def list(self) -> Array:
        """Every state in order, as one batch."""
        islands = self.islands
        index = np.arange(self.count - 1)
        states = np.zeros((3 * islands + 2, self.count), np.int32)
        states[:islands, :-1] = (index >> np.arange(islands)[:, None]) & 1
        states[islands:SEASON, :-1] = self.schedules[:, index >> (islands + 1)]
        states[SEASON, :-1] = (index >> islands) & 1
        states[MAINLAND, -1] = 1
        return states

    def index(self, states: Array) -> Array:
        """The position of each state in `list()`."""
        infested, treatments, steps_left = np.split(states[:SEASON], 3)
        light_phases = self.network.durations[LIGHT] - 1  # they come before those of a strong treatment
        phases = steps_left + (treatments == STRONG) * light_phases
        schedule = np.searchsorted(self._keys, self._place_values @ phases)
        infestation = (2 ** np.arange(self.islands)) @ infested
        index = ((2 * schedule + states[SEASON]) << self.islands) + infestation
        return np.where(states[MAINLAND], self.count - 1, index)

    def build_mdp(self, reward: float) -> TabularMDP:
        """The MDP in which each step pays `reward` until the mainland is infested."""
        states = self.list()
        pair_states, plans = self._pairs(states)
        before = states.take(pair_states, axis=1)
        chances = kernels.infestation(before, plans, self.network)
        probabilities = _outcome_probabilities(chances)
        n_pairs, n_outcomes = probabilities.shape

        # The next schedule and season are certain, so a pair's successors follow on from the one with no infestation.
        all_clear = kernels.advance(before, plans, np.zeros(chances.shape, bool), self.network.durations)
        successors = self.index(all_clear).astype(np.int32)[:, None] + np.arange(n_outcomes, dtype=np.int32)
        successors[:, -1] = self.count - 1

        row_starts = np.arange(n_pairs + 1, dtype=np.int32) * n_outcomes
        matrix = csr_array((probabilities.ravel(), successors.ravel(), row_starts), shape=(n_pairs, self.count))
        matrix.eliminate_zeros()
        codes = (3 ** np.arange(self.islands)) @ plans
        rewards = reward * (1.0 - before[MAINLAND])
        return TabularMDP(first_pairs(pair_states, self.count), codes, rewards, matrix)

    def _pairs(self, states: Array) -> tuple[Array, Array]:
        """The state (pairs,) and the plan (islands, pairs) of each allowed pair, in order.

        Plans grow by one island at a time: each is extended by every treatment that its budget still allows.
        """
        prices, budget_left = kernels.offers(states, self.network.costs, self.budget)
        pair_states = np.arange(self.count)
        plans = np.zeros((0, self.count), np.int32)
        for island in reversed(range(self.islands)):
            costs = np.column_stack([np.zeros(len(pair_states)), *prices[:, island, pair_states]])
            parent, treatment = np.nonzero(costs <= budget_left[:, None])
            pair_states = pair_states[parent]
            budget_left = budget_left[parent] - costs[parent, treatment]
            plans = np.vstack([treatment, plans[:, parent]], dtype=np.int32)
        return pair_states, np.ascontiguousarray(plans)


def _affordable_schedules(islands: int, phase_costs: Array, budget: float) -> Array:
    """Each island's phase in every schedule that fits the budget: (islands, schedules), in lexicographic order."""
    chosen = np.zeros((0, 1), int)
    spent = np.zeros(1)
    for _ in range(islands):
        parent, phase = np.nonzero(spent[:, None] + phase_costs <= budget)
        chosen = np.vstack([chosen[:, parent], phase])
        spent = spent[parent] + phase_costs[phase]
    return chosen


def _outcome_probabilities(chances: Array) -> Array:
    """The probability of each infestation with the mainland clear, and last that of an infested mainland.

    Args:
        chances: (islands + 1, pairs): that each island, and last the mainland, is infested. These are independent.

    Returns:
        An array (pairs, 2^islands + 1).
    """
    islands = len(chances) - 1
    probabilities = np.empty((chances.shape[1], 2**islands + 1))
    probabilities[:, 0] = 1 - chances[-1]
    probabilities[:, -1] = chances[-1]
    for island in range(islands):
        chance = chances[island, :, None]
        known = 2**island  # the infestations of the islands so far; this one doubles them
        probabilities[:, known : 2 * known] = probabilities[:, :known] * chance
        probabilities[:, :known] *= 1 - chance
    return probabilities
