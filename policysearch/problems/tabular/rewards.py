"""A user's rewards, as R(s), R(s, a) or R(s, a, s')."""

from typing import Any, NamedTuple

import numpy as np

from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.labels import Labels, match
from policysearch.formats.layouts import LAYOUTS, PairList, Storage, is_forward
from policysearch.formats.raw_array import RawArray, describe_shape
from policysearch.numerics.compute import Array


class RewardTable(NamedTuple):
    """R(s, a) as an array (states, actions), or R(s) as an array (states, 1)."""

    values: Array
    state_labels: Labels | None = None
    action_labels: Labels | None = None


def read_rewards(given: Any, transitions: Entries, storage: Storage | None) -> RewardTable | Entries:
    """Tell from their shape which form the rewards have. Returns a table for R(s) or R(s, a), and else entries.

    Args:
        storage: how the transitions were stored, if they came from an array.
    """
    if isinstance(given, RewardTable | Entries):
        return given
    raw = RawArray.of(given, "rewards")
    n_states = transitions.n_states
    n_actions = transitions.n_actions
    # Axes of length 1 say nothing: MATLAB, for one, stores a vector as a matrix.
    long_axes = [axis for axis, length in enumerate(raw.shape) if length > 1] or [0]
    shape = tuple(raw.shape[axis] for axis in long_axes)
    labels = [raw.labels[axis] for axis in long_axes]

    if storage and storage.pairs and shape == (len(storage.pairs.states),):
        return rewards_by_pair(raw.dense().ravel(), storage.pairs, transitions)
    if shape == (n_states,) and not (raw.per_action and n_actions > 1):
        return RewardTable(raw.dense().reshape(-1, 1), state_labels=labels[0])
    if shape == (n_actions,) and n_states == 1:
        return RewardTable(raw.dense().reshape(1, -1), action_labels=labels[0])
    if shape == (n_actions, n_states) and (
        n_states != n_actions or raw.per_action or _rows_are_actions(labels, transitions)
    ):
        return RewardTable(raw.dense().reshape(shape).T, state_labels=labels[1], action_labels=labels[0])
    if shape == (n_states, n_actions) and not raw.per_action:
        return RewardTable(raw.dense().reshape(shape), state_labels=labels[0], action_labels=labels[1])
    n_pairs = n_states * n_actions
    if storage and storage.pairs:
        raise PolicySearchError(
            f"The rewards are {describe_shape(raw.shape)}, but the transitions have {len(storage.pairs.states):,} "
            "rows; give one reward for each row."
        )
    if storage and shape == (n_pairs,) and _has_line_per_pair(storage, n_pairs, n_states):
        by_action = storage.layout.index("action") < storage.layout.index("from")
        return RewardTable(raw.dense().reshape(n_states, n_actions, order="F" if by_action else "C"))
    return raw.read(_layout(raw, (n_states, n_actions), storage))


def _has_line_per_pair(storage: Storage, n_pairs: int, n_states: int) -> bool:
    """Whether the transitions are a matrix with a row, or a column, for each state and action."""
    if storage.shape == (n_pairs, n_states):
        return storage.layout.endswith("to")
    return storage.shape == (n_states, n_pairs) and storage.layout.startswith("to")


def rewards_by_pair(rewards: Array, pairs: PairList, transitions: Entries) -> RewardTable:
    """R(s, a) from a reward for each listed pair. The others are forbidden, and NaN."""
    table = np.full((transitions.n_states, transitions.n_actions), np.nan)
    table[pairs.states, pairs.actions] = rewards
    return RewardTable(table)


def outcome_rewards(transitions: Entries, rewards: Array) -> Entries:
    """R(s, a, s') from a reward for each entry of the transitions.

    Where an outcome is listed more than once, its reward is the mean weighted by probability. Repeated entries add
    up, so each holds its reward times its share of the outcome's probability.
    """
    keys = transitions.pairs().astype(np.int64) * transitions.n_states + transitions.successors
    _, outcome_of_entry = np.unique(keys, return_inverse=True)
    totals = np.bincount(outcome_of_entry, weights=transitions.values)[outcome_of_entry]
    possible = transitions.values > 0
    shares = np.divide(transitions.values, totals, out=np.zeros(len(keys)), where=possible & (totals > 0))
    return transitions._replace(values=np.where(possible, rewards, 0) * shares)


def _rows_are_actions(labels: list[Labels | None], transitions: Entries) -> bool:
    """Whether the labels of a square table fit (actions, states) better than the usual (states, actions)."""

    def count_matches(states: Labels | None, actions: Labels | None) -> int:
        matches = [match(states, transitions.state_labels), match(actions, transitions.action_labels)]
        return sum(found is not None for found in matches)

    rows, columns = labels
    return count_matches(states=columns, actions=rows) > count_matches(states=rows, actions=columns)


def _layout(raw: RawArray, sizes: tuple[int, int], storage: Storage | None) -> str:
    """The layout of R(s, a, s'), for a model with these numbers of states and actions."""
    if storage and raw.shape == storage.shape and raw.per_action == storage.per_action:
        return storage.layout
    possible = [layout for layout in LAYOUTS if is_forward(layout) and raw.sizes(layout) == sizes]
    possible = [layout for layout in possible if layout in raw.conventions] or possible
    if len(possible) == 1 or (possible and min(sizes) == 1):
        return possible[0]
    raise PolicySearchError(
        f"The rewards are {describe_shape(raw.shape)}, but the model has {sizes[0]:,} states and {sizes[1]:,} "
        "actions; give one per state, one per state and action, or an array stored like the transitions."
    )
