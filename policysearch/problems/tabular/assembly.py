"""From the entries of a user's model to a checked `TabularMDP`. Nothing here is ever dense in states x states."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.mdp import TabularMDP, first_pairs
from policysearch.core.problem import name_state
from policysearch.errors import PolicySearchError
from policysearch.formats.labels import Labels
from policysearch.formats.layouts import ROUNDING, Entries
from policysearch.numerics.compute import Array


@dataclass
class Assembly:
    """Checks a model part by part, naming states and actions as the user does, and notes what it repairs."""

    action_names: Labels
    state_names: Labels | None
    notes: list[str] = field(default_factory=list)

    def pair(self, pair: int) -> str:
        state, action = divmod(int(pair), len(self.action_names))
        return f"{name_state(state, self.state_names)}, action {self.action_names[action]!r}"

    def model(self, transitions: Entries, rewards: Array | Entries) -> tuple[TabularMDP, Array | None]:
        """The model, and for R(s, a, s') the reward of each of its matrix's entries.

        Other `rewards` have a row per state, and one column or one per action.
        """
        n_states, n_actions = transitions.n_states, transitions.n_actions
        matrix, outcomes = self._matrix(transitions), None
        if not isinstance(rewards, Entries):
            self.notes.append("rewards R(s)" if rewards.shape[1] < n_actions else "rewards R(s, a)")
            rewards = np.broadcast_to(rewards, (n_states, n_actions)).ravel()
            if (barred := np.isneginf(rewards) & (np.diff(matrix.indptr) > 0)).any():  # as QuantEcon marks them
                self.notes.append(f"{barred.sum():,} rewards of -inf taken as forbidden actions")
                matrix.data[np.repeat(barred, np.diff(matrix.indptr))] = 0
        pairs, matrix = self._allowed_rows(matrix)
        if isinstance(rewards, Entries):
            self.notes.append("rewards R(s, a, s')")
            outcomes = rewards.matrix()[np.repeat(pairs, np.diff(matrix.indptr)), matrix.indices]
            expected = np.add.reduceat(outcomes * matrix.data, matrix.indptr[:-1])
        else:
            expected = rewards[pairs]
        if not (finite := np.abs(expected) < 1e100).all():
            raise PolicySearchError(
                f"The reward of {self.pair(pairs[finite.argmin()])} is missing or {expected[finite.argmin()]}; give "
                "an ordinary number, or forbid the action there with a transition row of zeros."
            )
        states, actions = np.divmod(pairs, n_actions)
        return TabularMDP(first_pairs(states, n_states), actions.astype(np.int32), expected, matrix), outcomes

    def _matrix(self, entries: Entries) -> csr_array:
        if (negative := entries.values < -1e-12).any():
            at = int(negative.argmax())
            raise PolicySearchError(
                f"In {self.pair(entries.pairs()[at])}, the probability of going to "
                f"{name_state(entries.successors[at], self.state_names)} is {entries.values[at]:g}; probabilities "
                "cannot be negative."
            )
        matrix = entries.matrix()
        matrix.data[matrix.data < 0] = 0
        missing = np.flatnonzero(np.isnan(matrix.data))
        rows, counts = np.unique(np.searchsorted(matrix.indptr, missing, "right") - 1, return_counts=True)
        if (partly := counts < matrix.shape[1]).any():
            raise PolicySearchError(
                f"The row of {self.pair(rows[partly.argmax()])} is partly NaN or empty; fill it in, or make all of it "
                "NaN or 0 if the action is forbidden there."
            )
        matrix.data[missing] = 0
        return matrix

    def _allowed_rows(self, matrix: csr_array) -> tuple[Array, csr_array]:
        """The allowed pairs, each as state x actions + action, and their rows."""
        matrix.eliminate_zeros()
        pairs, n_states = np.flatnonzero(np.diff(matrix.indptr)), matrix.shape[1]
        starts = np.append(matrix.indptr[pairs], matrix.indptr[-1:])
        matrix = csr_array((matrix.data, matrix.indices, starts), (len(pairs), n_states))
        self._normalise(pairs, matrix)
        if (stuck := np.bincount(pairs // len(self.action_names), minlength=n_states) == 0).any():
            raise PolicySearchError(
                f"No action is allowed in {name_state(int(stuck.argmax()), self.state_names)}, as all its rows are "
                "absent, zero or NaN; if the process ends there, give it an action that stays there with probability 1."
            )
        return pairs, matrix

    def _normalise(self, pairs: Array, matrix: csr_array) -> None:
        sums = matrix.sum(axis=1)
        off = np.abs(sums - 1)
        if (wrong := off > ROUNDING).any():
            raise PolicySearchError(
                f"The probabilities of {self.pair(pairs[wrong.argmax()])} sum to {sums[wrong.argmax()]:.6g}, not 1 "
                f"({wrong.sum():,} of {len(sums):,} rows are off); correct them, or check problem.layout."
            )
        if rounded := int((off > 1e-9).sum()):
            self.notes.append(
                f"{rounded:,} rounded rows renormalised to sum to 1 (they were off by up to {off.max():.2g})"
            )
        if (inexact := off > 1e-14).any():
            matrix.data /= np.repeat(np.where(inexact, sums, 1), np.diff(matrix.indptr))
