"""From the entries of a user's model to a checked `TabularMDP`. Nothing here is ever dense in states x states."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError
from policysearch.core.mdp import TabularMDP, first_pairs
from policysearch.problems.layouts import ROUNDING, Entries, RawArray, describe_shape, is_matrix_list, numeric

MAX_PAIRS = 10**8  # states x actions
MAX_TRANSITIONS = 2 * 10**8  # non-zero probabilities


def check_size(pairs: int, transitions: int) -> None:
    if pairs > MAX_PAIRS or transitions > MAX_TRANSITIONS:
        size = f"{pairs:,} state-action pairs" if pairs > MAX_PAIRS else f"{transitions:,} transitions"
        raise PolicySearchError(
            f"The model has {size}, and the limit is {MAX_PAIRS:,} pairs and {MAX_TRANSITIONS:,} non-zero "
            "transitions; use fewer states, or write it as a simulator."
        )


@dataclass
class Assembly:
    """Checks a model part by part, naming states and actions as the user does, and notes what it repairs."""

    action_names: tuple[str, ...]
    state_names: Any = None  # anything that a state's index can look up
    notes: list[str] = field(default_factory=list)

    def state(self, state: int) -> str:
        return (
            f"state {state} (counting from 0)"
            if self.state_names is None
            else f"state {str(self.state_names[state])!r}"
        )

    def pair(self, pair: int) -> str:
        state, action = divmod(int(pair), len(self.action_names))
        return f"{self.state(state)}, action {self.action_names[action]!r}"

    def transitions(self, entries: Entries) -> tuple[Array, csr_array]:
        """The allowed pairs, each as state x actions + action, and their rows. Repeated entries add up."""
        check_size(entries.n_states * entries.n_actions, len(entries.values))
        if (negative := entries.values < -1e-12).any():
            at = int(negative.argmax())
            raise PolicySearchError(
                f"In {self.pair(entries.pairs()[at])}, the probability of going to "
                f"{self.state(entries.successors[at])} is {entries.values[at]:g}; probabilities cannot be negative."
            )
        matrix = _matrix(entries)
        matrix.data[matrix.data < 0] = 0
        self._clear_missing_rows(matrix)
        matrix.eliminate_zeros()
        pairs = np.flatnonzero(np.diff(matrix.indptr))
        starts = np.append(matrix.indptr[pairs], matrix.indptr[-1:])
        matrix = csr_array((matrix.data, matrix.indices, starts), (len(pairs), entries.n_states))
        self._normalise(pairs, matrix)
        if (stuck := np.bincount(pairs // entries.n_actions, minlength=entries.n_states) == 0).any():
            raise PolicySearchError(
                f"No action is allowed in {self.state(int(stuck.argmax()))}, as all its rows are empty, zero or NaN; "
                "if the process ends there, give it an action that stays there with probability 1."
            )
        return pairs, matrix

    def _clear_missing_rows(self, matrix: csr_array) -> None:
        missing = np.flatnonzero(np.isnan(matrix.data))
        rows, counts = np.unique(np.searchsorted(matrix.indptr, missing, "right") - 1, return_counts=True)
        if (partly := counts < matrix.shape[1]).any():
            raise PolicySearchError(
                f"The row of {self.pair(rows[partly.argmax()])} is partly NaN or empty; fill it in, or make all of it "
                "NaN or 0 if the action is forbidden there."
            )
        matrix.data[missing] = 0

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
        matrix.data /= np.repeat(np.where(off > 1e-14, sums, 1), np.diff(matrix.indptr))

    def rewards(self, given: Any, pairs: Array, matrix: csr_array, layout: str) -> tuple[Array, Array | None]:
        """Each pair's expected reward, and for R(s, a, s') also the reward of each of the matrix's entries."""
        n_states, n_actions = matrix.shape[1], len(self.action_names)
        states, actions = np.divmod(pairs, n_actions)
        if isinstance(given, Entries):
            return self._outcome_rewards(given, pairs, matrix)
        if not is_matrix_list(given) and not issparse(given):
            given = numeric(given, "rewards")
        if not is_matrix_list(given) and given.ndim <= 2 and np.prod(given.shape) <= n_states * n_actions:
            table = given.toarray() if issparse(given) else given
            if table.shape in [(n_states,), (n_states, 1), (1, n_states)]:
                self.notes.append("rewards R(s)")
                return table.ravel()[states], None
            if table.shape in [(n_states, n_actions), (n_actions, n_states)]:
                self.notes.append("rewards R(s, a)")
                return (table if len(table) == n_states else table.T)[states, actions], None
        raw = RawArray.of(given, "rewards")
        if raw.per_action:
            layout = "action_from_to" if layout.index("from") < layout.index("to") else "action_to_from"
        elif raw.sizes(layout) != (n_states, n_actions):  # stored unlike the transitions, as MDPtoolbox allows
            usual = ("from_to_action", "action_from_to", "from_action_to") if len(raw.shape) == 3 else ()
            layout = next((other for other in usual if raw.sizes(other)), layout)
        if raw.sizes(layout) != (n_states, n_actions):
            raise PolicySearchError(
                f"The rewards are {describe_shape(raw.shape)}, but the model has {n_states:,} states and {n_actions:,} "
                "actions; give one per state, one per state and action, or an array shaped like the transitions."
            )
        return self._outcome_rewards(raw.read(layout), pairs, matrix)

    def _outcome_rewards(self, entries: Entries, pairs: Array, matrix: csr_array) -> tuple[Array, Array]:
        self.notes.append("rewards R(s, a, s')")
        outcomes = _matrix(entries)[np.repeat(pairs, np.diff(matrix.indptr)), matrix.indices]
        return np.add.reduceat(outcomes * matrix.data, matrix.indptr[:-1]), outcomes

    def model(self, pairs: Array, matrix: csr_array, rewards: Array) -> TabularMDP:
        if not (finite := np.isfinite(rewards)).all():
            raise PolicySearchError(
                f"The reward of {self.pair(pairs[finite.argmin()])} is {rewards[finite.argmin()]}; give a number, or "
                "forbid the action there with a transition row of zeros."
            )
        states, actions = np.divmod(pairs, len(self.action_names))
        return TabularMDP(first_pairs(states, matrix.shape[1]), actions.astype(np.int32), rewards, matrix)


def _matrix(entries: Entries) -> csr_array:
    coords = entries.pairs().astype(np.int32), entries.successors.astype(np.int32, copy=False)
    return csr_array((entries.values, coords), (entries.n_states * entries.n_actions, entries.n_states))
