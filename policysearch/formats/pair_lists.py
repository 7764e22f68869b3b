"""A matrix with a row for each allowed pair of a state and an action, as QuantEcon and MDPSolve store one."""

from typing import Any

import numpy as np

from policysearch.core.text import as_labels
from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.labels import is_index
from policysearch.formats.layouts import PairList, Storage
from policysearch.formats.raw_array import RawArray, describe_shape, numeric
from policysearch.numerics.compute import Array


def read_pair_rows(raw: RawArray, s_indices: Any, a_indices: Any) -> tuple[Entries, Storage]:
    """QuantEcon's form: row i of the matrix is for state `s_indices[i]` and action `a_indices[i]`, in any order.

    Every state needs an action, so the states' numbers show whether they count from 0 or, as in Julia, from 1.

    >>> entries, _ = read_pair_rows(RawArray.of([[0, 1], [1, 0], [0, 1]], "transitions"), [1, 0, 0], [0, 0, 1])
    >>> entries.matrix().toarray().tolist()  # state 1 does not allow action 1
    [[1.0, 0.0], [0.0, 1.0], [0.0, 1.0], [0.0, 0.0]]
    """
    if s_indices is None or a_indices is None:
        raise PolicySearchError("Only one of s_indices and a_indices is given; give both, with a number for each row.")
    states = as_indices(s_indices, "s_indices")
    action_numbers = as_indices(a_indices, "a_indices")
    if len(raw.shape) != 2 or not len(states) == len(action_numbers) == raw.shape[0]:
        raise PolicySearchError(
            f"The transitions are {describe_shape(raw.shape)}, with {len(states):,} s_indices and "
            f"{len(action_numbers):,} a_indices; give a matrix with a row for each pair and a column for each state."
        )
    n_states = raw.shape[1]
    if states.min() == 1 and states.max() == n_states:
        states = states - 1
    if states.max() >= n_states:
        raise PolicySearchError(
            f"s_indices has {states.max():,}, but the transitions have {n_states:,} columns; number the states from 0."
        )
    numbers, actions = np.unique(action_numbers, return_inverse=True)
    pairs = PairList(states, actions)
    entries = pair_entries(raw, pairs, len(numbers))
    labels = as_labels(numbers.tolist())
    storage = Storage("from_action_to", raw.shape, per_action=False, pairs=pairs)
    return entries._replace(action_labels=None if is_index(labels) else labels), storage


def pair_entries(raw: RawArray, pairs: PairList, n_actions: int) -> Entries:
    """The entries of a matrix (pairs, states). A pair that has no row is forbidden."""
    keys, counts = np.unique(pairs.states * n_actions + pairs.actions, return_counts=True)
    if counts.max() > 1:
        rows = np.flatnonzero(pairs.states * n_actions + pairs.actions == keys[counts.argmax()])
        raise PolicySearchError(
            f"The pairs {rows[0]:,} and {rows[1]:,} (counting from 0) have the same state and action; keep one."
        )
    rows, successors = raw.coords
    return Entries(
        states=pairs.states[rows],
        actions=pairs.actions[rows],
        successors=successors,
        values=raw.values,
        n_states=raw.shape[1],
        n_actions=n_actions,
        state_labels=raw.labels[1],
    )


def as_indices(given: Any, name: str, first: int = 0) -> Array:
    """A vector of whole numbers that count from `first`, as indices from 0."""
    values = numeric(given, name).ravel(order="F")
    is_valid = (values >= first) & (values < 2**31) & (values == np.floor(values))
    if not len(values) or not is_valid.all():
        raise PolicySearchError(f"{name} must hold whole numbers from {first} up, one for each pair; correct it.")
    return values.astype(np.int64) - first
