"""From the entries of a user's model to a checked `TabularMDP`. Nothing here is ever dense in states x states."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.mdp import TabularMDP, first_pairs
from policysearch.core.problem import name_state
from policysearch.errors import PolicySearchError
from policysearch.formats.entries import ROUNDING, Entries
from policysearch.formats.labels import Labels
from policysearch.numerics.compute import Array

LARGEST_REWARD = 1e100


@dataclass
class Assembly:
    """Checks a model part by part, naming states and actions as the user does, and notes what it repairs."""

    action_names: Labels
    state_names: Labels | None
    notes: list[str] = field(default_factory=list)

    def model(self, transitions: Entries, rewards: Array | Entries) -> tuple[TabularMDP, Array | None]:
        """The model, and for R(s, a, s') the reward of each of its matrix's entries.

        The model holds the expected rewards, r(s, a) = Σ P(s' | s, a) R(s, a, s') over the next states s'.

        Args:
            rewards: R(s) as an array (states, 1), R(s, a) as an array (states, actions), or R(s, a, s') as entries.
        """
        n_states = transitions.n_states
        n_actions = transitions.n_actions
        matrix = self._checked_matrix(transitions)
        if isinstance(rewards, Entries):
            self._forbid_minus_infinity(matrix, _infinite_losses(matrix, rewards))
            pairs, matrix = self._allowed_rows(matrix)
            self.notes.append("rewards R(s, a, s')")
            pair_of_entry = np.repeat(pairs, np.diff(matrix.indptr))
            outcome_rewards = rewards.matrix()[pair_of_entry, matrix.indices]
            expected = np.add.reduceat(outcome_rewards * matrix.data, matrix.indptr[:-1])
        else:
            self.notes.append("rewards R(s)" if rewards.shape[1] < n_actions else "rewards R(s, a)")
            pair_rewards = np.broadcast_to(rewards, (n_states, n_actions)).ravel()
            self._forbid_minus_infinity(matrix, pair_rewards)
            pairs, matrix = self._allowed_rows(matrix)
            outcome_rewards = None
            expected = pair_rewards[pairs]
        self._check_rewards(pairs, expected)
        states, actions = np.divmod(pairs, n_actions)
        return TabularMDP(first_pairs(states, n_states), actions.astype(np.int32), expected, matrix), outcome_rewards

    def _name_pair(self, pair: int) -> str:
        state, action = divmod(int(pair), len(self.action_names))
        return f"{name_state(state, self.state_names)}, action {self.action_names[action]!r}"

    def _checked_matrix(self, entries: Entries) -> csr_array:
        """The matrix (states * actions, states), with zeros for rows of NaN and for negative rounding errors."""
        is_negative = entries.values < -1e-12
        if is_negative.any():
            first = int(is_negative.argmax())
            raise PolicySearchError(
                f"In {self._name_pair(entries.pairs()[first])}, the probability of going to "
                f"{name_state(entries.successors[first], self.state_names)} is {entries.values[first]:g}; "
                "probabilities cannot be negative."
            )
        matrix = entries.matrix()
        matrix.data[matrix.data < 0] = 0

        missing = np.flatnonzero(np.isnan(matrix.data))
        row_of_missing = np.searchsorted(matrix.indptr, missing, side="right") - 1
        rows, counts = np.unique(row_of_missing, return_counts=True)
        partly_missing = rows[counts < matrix.shape[1]]
        if len(partly_missing):
            raise PolicySearchError(
                f"The row of {self._name_pair(partly_missing[0])} is partly NaN or empty; fill it in, or make all of "
                "it NaN or 0 if the action is forbidden there."
            )
        matrix.data[missing] = 0
        return matrix

    def _forbid_minus_infinity(self, matrix: csr_array, pair_rewards: Array) -> None:
        """Zero, in place, the rows whose reward is -inf, which is how QuantEcon marks a forbidden action."""
        row_lengths = np.diff(matrix.indptr)
        forbidden = np.isneginf(pair_rewards) & (row_lengths > 0)
        if forbidden.any():
            self.notes.append(f"{forbidden.sum():,} rewards of -inf taken as forbidden actions")
            matrix.data[np.repeat(forbidden, row_lengths)] = 0

    def _allowed_rows(self, matrix: csr_array) -> tuple[Array, csr_array]:
        """The allowed pairs, each as state * actions + action, and the matrix of just their rows, normalised."""
        matrix.eliminate_zeros()
        n_states = matrix.shape[1]
        pairs = np.flatnonzero(np.diff(matrix.indptr))
        indptr = np.append(matrix.indptr[pairs], matrix.indptr[-1:])
        matrix = csr_array((matrix.data, matrix.indices, indptr), shape=(len(pairs), n_states))
        self._normalise(pairs, matrix)
        has_no_action = np.bincount(pairs // len(self.action_names), minlength=n_states) == 0
        if has_no_action.any():
            state = name_state(int(has_no_action.argmax()), self.state_names)
            raise PolicySearchError(
                f"No action is allowed in {state}, as all its rows are "
                "absent, zero or NaN; if the process ends there, give it an action that stays there with probability 1."
            )
        return pairs, matrix

    def _normalise(self, pairs: Array, matrix: csr_array) -> None:
        """Scale each row, in place, to sum to 1. A row that is off by more than rounding is refused."""
        sums = matrix.sum(axis=1)
        errors = np.abs(sums - 1)
        is_wrong = errors > ROUNDING
        if is_wrong.any():
            first = is_wrong.argmax()
            raise PolicySearchError(
                f"The probabilities of {self._name_pair(pairs[first])} sum to {sums[first]:.6g}, not 1 "
                f"({is_wrong.sum():,} of {len(sums):,} rows are off); correct them, or check problem.layout."
            )
        n_rounded = int((errors > 1e-9).sum())
        if n_rounded:
            self.notes.append(
                f"{n_rounded:,} rounded rows renormalised to sum to 1 (they were off by up to {errors.max():.2g})"
            )
        is_inexact = errors > 1e-14
        if is_inexact.any():
            divisors = np.where(is_inexact, sums, 1)
            matrix.data /= np.repeat(divisors, np.diff(matrix.indptr))

    def _check_rewards(self, pairs: Array, rewards: Array) -> None:
        is_ordinary = np.abs(rewards) < LARGEST_REWARD  # false for NaN too
        if not is_ordinary.all():
            first = is_ordinary.argmin()
            raise PolicySearchError(
                f"The reward of {self._name_pair(pairs[first])} is missing or {rewards[first]}; give "
                "an ordinary number, or forbid the action there with a transition row of zeros."
            )


def _infinite_losses(matrix: csr_array, rewards: Entries) -> Array:
    """For every pair, -inf if an outcome that can happen has that reward, and else 0."""
    losses = np.zeros(matrix.shape[0])
    is_infinite = np.isneginf(rewards.values)
    if is_infinite.any():
        pairs = rewards.pairs()[is_infinite]
        can_happen = matrix[pairs, rewards.successors[is_infinite]] > 0
        losses[pairs[can_happen]] = -np.inf
    return losses
