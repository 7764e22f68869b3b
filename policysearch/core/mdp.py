"""Known MDPs, as lists of allowed state-action pairs. A forbidden action is simply not in the list.

Throughout the package, a *pair* is an index into that list. Rewards and Q-values are arrays (pairs,), and a
deterministic policy is an array (states,) that holds the pair which each state takes.
"""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csc_array, csr_array

from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array, kernel
from policysearch.numerics.sparse import product, product_of_rows, take_rows

MAX_PAIRS = 10**8  # states x actions
MAX_TRANSITIONS = 2 * 10**8  # non-zero probabilities


def check_size(pairs: int, transitions: int) -> None:
    """Refuse a model that is too large to hold, before it is built."""
    if pairs > MAX_PAIRS or transitions > MAX_TRANSITIONS:
        size = f"{pairs:,} state-action pairs" if pairs > MAX_PAIRS else f"{transitions:,} transitions"
        raise PolicySearchError(
            f"The model has {size}, and the limit is {MAX_PAIRS:,} pairs and {MAX_TRANSITIONS:,} non-zero "
            "transitions; use fewer states, or write it as a simulator."
        )


@dataclass(eq=False)
class Pairs:
    """The allowed state-action pairs, sorted by state and then by action. Every state has at least one.

    Here state 0 allows the actions 0 and 2, and state 1 only action 1:

    >>> Pairs(first_pair=np.array([0, 2, 3]), actions=np.array([0, 2, 1])).states.tolist()
    [0, 0, 1]
    """

    first_pair: Array  # (states + 1,): state s owns the pairs from first_pair[s] up to first_pair[s + 1]
    actions: Array  # (pairs,) action codes

    @property
    def n_states(self) -> int:
        return len(self.first_pair) - 1

    @cached_property
    def states(self) -> Array:
        """The state of each pair."""
        return np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.first_pair))

    @cached_property
    def action_codes(self) -> Array:
        """The actions that are allowed anywhere, in order."""
        return np.unique(self.actions)

    def find(self, states: Array, actions: Array) -> Array:
        """The pair of each state and action code, or -1 where the action is forbidden."""
        return _find(self.first_pair, self.actions, states, actions)

    def state_maxima(self, q: Array) -> Array:
        """max_a q(s, a) for each state, from an array (pairs,)."""
        return _state_maxima(self.first_pair, q)

    def best_pairs(self, q: Array, tie: float = 0.0) -> Array:
        """Each state's first pair that is within `tie` of its best."""
        return self.first_reaching(q, self.state_maxima(q) - tie)

    def first_reaching(self, q: Array, levels: Array) -> Array:
        """Each state's first pair with q(s, a) ≥ levels(s), or its first pair if there is none."""
        return _first_reaching(self.first_pair, q, levels)


@dataclass(eq=False)
class KnownMDP(Pairs, ABC):
    """An MDP with exact rewards r(s, a) and transition probabilities P(s' | s, a).

    Solvers need only expectations under P, so a subclass with structure need never write its matrix out.

    >>> mdp = ps.Tamarisk(reaches=2).mdp
    >>> bool(np.allclose(mdp.expect(np.ones(mdp.n_states)), 1))
    True
    """

    rewards: Array  # (pairs,) expected rewards

    @abstractmethod
    def expect(self, values: Array) -> Array:
        """E[values(s') | s, a] for every pair, as a new array."""

    @abstractmethod
    def follow(self, pairs: Array) -> "KnownMDP":
        """The MDP with only these pairs, in order. With one for each state, it is a policy's Markov chain."""

    def with_rewards(self, rewards: Array) -> Self:
        """The same transitions with other rewards (pairs,)."""
        other = copy.copy(self)
        other.rewards = rewards
        return other

    def expect_after(self, pairs: Array, values: Array) -> Array:
        """`expect` for just these pairs, one for each state."""
        return self.follow(pairs).expect(values)

    def _narrowed(self, pairs: Array) -> tuple[Array, Array, Array]:
        """For `follow`: the `first_pair`, `actions` and `rewards` of the MDP with only these pairs."""
        one_per_state = len(pairs) == self.n_states
        first_pair = np.arange(self.n_states + 1) if one_per_state else np.searchsorted(pairs, self.first_pair)
        return first_pair, self.actions.take(pairs), self.rewards.take(pairs)

    def matrix_size(self) -> int:
        """The most entries that the transition matrix has."""
        return len(self.actions) * self.n_states

    def tabular(self) -> "TabularMDP":
        """The same MDP with its matrix written out, one next state at a time."""
        check_size(len(self.actions), self.matrix_size())
        rows = np.empty(self.matrix_size(), np.int32)
        chances = np.empty(self.matrix_size())
        starts = np.zeros(self.n_states + 1, np.int32)
        for state in range(self.n_states):
            indicator = np.eye(1, self.n_states, state)[0]
            column = self.expect(indicator)
            reaching = np.flatnonzero(column > 0)
            starts[state + 1] = starts[state] + len(reaching)
            entries = slice(starts[state], starts[state + 1])
            rows[entries] = reaching
            chances[entries] = column[reaching]
        n_entries = starts[-1]
        matrix = csc_array((chances[:n_entries], rows[:n_entries], starts), shape=(len(self.actions), self.n_states))
        return TabularMDP(self.first_pair, self.actions, self.rewards, matrix.tocsr())

    def q_values(self, values: Array, discount: float) -> Array:
        """Q(s, a) = r(s, a) + γ E[values(s') | s, a] for every pair."""
        q = self.expect(discount * values)
        q += self.rewards
        return q


@dataclass(eq=False)
class TabularMDP(KnownMDP):
    """An MDP whose transition probabilities are a sparse matrix.

    >>> swap = csr_array([[0.0, 1.0], [1.0, 0.0]])
    >>> mdp = TabularMDP(np.array([0, 1, 2]), actions=np.array([0, 0]), rewards=np.ones(2), transitions=swap)
    >>> mdp.q_values(np.array([0.0, 10.0]), discount=0.5).tolist()
    [6.0, 1.0]
    """

    transitions: csr_array  # (pairs, states)

    def expect(self, values: Array) -> Array:
        return product(self.transitions, values)

    def expect_after(self, pairs: Array, values: Array) -> Array:
        return product_of_rows(self.transitions, pairs, values)

    def matrix_size(self) -> int:
        return self.transitions.nnz

    def tabular(self) -> "TabularMDP":
        return self

    def follow(self, pairs: Array) -> "TabularMDP":
        first_pair, actions, rewards = self._narrowed(pairs)
        return TabularMDP(first_pair, actions, rewards, take_rows(self.transitions, pairs))


def first_pairs(states: Array, n_states: int) -> Array:
    """`Pairs.first_pair`, from the state of each pair."""
    return np.concatenate([[0], np.bincount(states, minlength=n_states).cumsum()])


@kernel
def _find(first_pair: Array, codes: Array, states: Array, actions: Array) -> Array:
    """A binary search among each state's action codes."""
    pairs = np.empty(len(states), np.int64)
    for i in range(len(states)):
        low = first_pair[states[i]]
        high = first_pair[states[i] + 1] - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if codes[middle] < actions[i] else (low, middle)
        pairs[i] = low if codes[low] == actions[i] else -1
    return pairs


@kernel
def _state_maxima(first_pair: Array, q: Array) -> Array:
    maxima = np.empty(len(first_pair) - 1)
    for s in range(len(maxima)):
        top = q[first_pair[s]]
        for pair in range(first_pair[s] + 1, first_pair[s + 1]):
            top = max(top, q[np.uint64(pair)])
        maxima[s] = top
    return maxima


@kernel
def _first_reaching(first_pair: Array, q: Array, levels: Array) -> Array:
    pairs = first_pair[:-1].copy()
    for s in range(len(pairs)):
        found = pairs[s]
        level = levels[s]
        # Backwards through them all, since a branch to stop early would be mispredicted.
        for pair in range(first_pair[s + 1] - 1, first_pair[s] - 1, -1):
            found = pair if q[np.uint64(pair)] >= level else found
        pairs[s] = found
    return pairs
