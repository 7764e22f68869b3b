"""A user's rewards, as R(s), R(s, a) or R(s, a, s')."""

from typing import Any, NamedTuple

import numpy as np

from policysearch.errors import PolicySearchError
from policysearch.formats.labels import Labels, match
from policysearch.formats.layouts import LAYOUTS, Entries, RawArray, describe_shape, is_forward
from policysearch.numerics.compute import Array


class RewardTable(NamedTuple):
    """R(s, a), or R(s) as a single column."""

    values: Array
    state_labels: Labels | None = None
    action_labels: Labels | None = None


def read_rewards(given: Any, transitions: Entries, stored: tuple[RawArray, str] | None) -> RewardTable | Entries:
    """`stored` is the array that the transitions came from and its layout, which rewards of its shape share."""
    if isinstance(given, RewardTable | Entries):
        return given
    raw, states, actions = RawArray.of(given, "rewards"), transitions.n_states, transitions.n_actions
    long_axes = [axis for axis, length in enumerate(raw.shape) if length > 1] or [0]
    shape, labels = tuple(raw.shape[axis] for axis in long_axes), [raw.labels[axis] for axis in long_axes]
    if shape == (states,) and not (raw.per_action and actions > 1):
        return RewardTable(raw.dense().reshape(-1, 1), labels[0])
    if shape == (actions,) and states == 1:
        return RewardTable(raw.dense().reshape(1, -1), None, labels[0])
    if shape == (actions, states) and (states != actions or raw.per_action or _rows_are_actions(labels, transitions)):
        return RewardTable(raw.dense().reshape(shape).T, *labels[::-1])
    if shape == (states, actions) and not raw.per_action:
        return RewardTable(raw.dense().reshape(shape), *labels)
    if stored and shape == (states * actions,) and stored[0].shape == (states * actions, states):  # one for each row
        by_action = stored[1].startswith("action")
        return RewardTable(raw.dense().reshape(states, actions, order="F" if by_action else "C"))
    return raw.read(_layout(raw, (states, actions), stored))


def outcome_rewards(transitions: Entries, rewards: Array) -> Entries:
    """R(s, a, s') from a reward for each entry. Where an outcome is listed twice, their weighted mean."""
    outcomes = transitions.pairs().astype(np.int64) * transitions.n_states + transitions.successors
    _, same = np.unique(outcomes, return_inverse=True)
    totals, possible = np.bincount(same, transitions.values)[same], transitions.values > 0
    shares = np.divide(transitions.values, totals, out=np.zeros(len(same)), where=possible & (totals > 0))
    return transitions._replace(values=np.where(possible, rewards, 0) * shares)


def _rows_are_actions(labels: list[Labels | None], transitions: Entries) -> bool:
    rows, columns = labels
    as_usual = match(rows, transitions.state_labels), match(columns, transitions.action_labels)
    turned = match(columns, transitions.state_labels), match(rows, transitions.action_labels)
    return sum(found is not None for found in turned) > sum(found is not None for found in as_usual)


def _layout(raw: RawArray, sizes: tuple[int, int], stored: tuple[RawArray, str] | None) -> str:
    if stored and (raw.shape, raw.per_action) == (stored[0].shape, stored[0].per_action):
        return stored[1]
    possible = [layout for layout in LAYOUTS if is_forward(layout) and raw.sizes(layout) == sizes]
    possible = [layout for layout in possible if layout in raw.conventions] or possible
    if len(possible) == 1 or (possible and np.min(sizes) == 1):
        return possible[0]
    raise PolicySearchError(
        f"The rewards are {describe_shape(raw.shape)}, but the model has {sizes[0]:,} states and {sizes[1]:,} "
        "actions; give one per state, one per state and action, or an array stored like the transitions."
    )
