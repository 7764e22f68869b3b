"""The form that every model passes through on its way in: the non-zero entries over (state, action, next state)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from policysearch.core.mdp import check_size
from policysearch.formats.labels import Labels
from policysearch.numerics.compute import Array

ROUNDING = 0.005  # how far from 1 a row's sum may be, and still count as rounded


class Entries(NamedTuple):
    """Transition probabilities P(s' | s, a), or rewards R(s, a, s'), in coordinate form.

    Entry i is `values[i]`, at (`states[i]`, `actions[i]`, `successors[i]`). A position may be listed more than once.
    """

    states: Array
    actions: Array
    successors: Array
    values: Array
    n_states: int
    n_actions: int
    state_labels: Labels | None = None
    action_labels: Labels | None = None
    ends: Array | None = None  # which entries end the episode

    def pairs(self) -> Array:
        """Each entry's state-action pair, as state * n_actions + action."""
        check_size(self.n_states * self.n_actions, len(self.values))
        return (self.states * self.n_actions + self.actions).astype(np.int32, copy=False)

    def row_sums(self) -> Array:
        """The sum over next states for every pair, as an array (n_states * n_actions,)."""
        return np.bincount(self.pairs(), weights=self.values, minlength=self.n_states * self.n_actions)

    def matrix(self) -> sparse.csr_array:
        """A sparse matrix (n_states * n_actions, n_states), with a row for every pair. Repeated entries add up."""
        rows = self.pairs()
        columns = self.successors.astype(np.int32, copy=False)
        return sparse.csr_array((self.values, (rows, columns)), shape=(self.n_states * self.n_actions, self.n_states))
