"""Deciding which axis of a user's transitions is the state, the next state and the action.

A layout names the axes in order, such as `from_to_action`. `RawArray.read` applies one.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from policysearch.errors import PolicySearchError, check_choice
from policysearch.formats.entries import ROUNDING, Entries
from policysearch.formats.labels import match
from policysearch.formats.raw_array import RawArray, describe_shape
from policysearch.numerics.compute import Array

LAYOUTS = tuple("_".join(axes) for axes in permutations(("from", "to", "action")))
SHORTHANDS = {"ssa": "from_to_action", "ass": "action_from_to", "sas": "from_action_to"}


class PairList(NamedTuple):
    """The state and the action of each row of a matrix, as indices."""

    states: Array
    actions: Array


class Storage(NamedTuple):
    """How an array of transitions was stored. Rewards that are stored alike are read under the same layout."""

    layout: str
    shape: tuple[int, ...]
    per_action: bool
    year_axis: int | None = None  # the place of any years in the layout; the fields above are then those of one year
    pairs: PairList | None = None  # where the rows are a list of the allowed pairs


def read_transitions(raw: RawArray, layout: str | None) -> tuple[Entries, Storage]:
    """The entries of an array of transitions, and how it was stored. With no `layout`, one is inferred."""
    layout = choose_layout(raw, layout)
    return raw.read(layout), Storage(layout, raw.shape, raw.per_action)


def choose_layout(raw: RawArray, given: str | None) -> str:
    """The layout that the user gave, or else the one that shape, labels, row sums and format point to.

    If no layout gives rows that sum to 1, the nearest is returned, so that the faulty row can be named.

    >>> wait = [[0.1, 0.9, 0.0], [0.1, 0.0, 0.9], [0.1, 0.0, 0.9]]
    >>> cut = [[1.0, 0.0, 0.0]] * 3
    >>> choose_layout(RawArray.of(np.dstack([wait, cut]), "transitions"), None)
    'from_to_action'
    """
    possible = [layout for layout in LAYOUTS if raw.sizes(layout)]
    if not possible:
        raise PolicySearchError(
            f"The transitions are {describe_shape(raw.shape)}; they need two axes of states and one of actions, "
            "or a states x states matrix for each action."
        )
    if given is not None:
        name = str(given).lower()
        layout = SHORTHANDS.get(name, name)
        check_choice(f"problem.layout for transitions of {describe_shape(raw.shape)} called", layout, possible)
        return layout

    faults = count_faults([raw])
    sound = [layout for layout in faults if faults[layout] == 0]
    if len(sound) > 1:
        raise several_readings(raw, sound)
    return min(faults, key=lambda layout: faults[layout])


def count_faults(arrays: list[RawArray]) -> dict[str, int]:
    """For each layout worth trying, the faulty rows in these arrays, which are stored alike.

    Unusual layouts are tried only if every usual one has faults.
    """
    possible = [layout for layout in LAYOUTS if arrays[0].sizes(layout)]
    faults: dict[str, int] = {}
    for group in _candidates(arrays[0], possible) if possible else ():
        for layout in group:
            faults[layout] = sum(_faulty_rows(raw.read(layout)) for raw in arrays)
        if 0 in faults.values():
            break
    return faults


def several_readings(raw: RawArray, sound: list[str]) -> PolicySearchError:
    """The error for transitions that are a model under each of these layouts."""
    choices = " or ".join(f"problem.layout={layout}" for layout in sound)
    return PolicySearchError(
        f"The transitions ({describe_shape(raw.shape)}) can be read in {len(sound)} ways, whose rows all sum "
        f"to 1; name the order of their axes with {choices}."
    )


def is_forward(layout: str) -> bool:
    """Whether the state's axis comes before the next state's."""
    return layout.index("from") < layout.index("to")


def _candidates(raw: RawArray, possible: list[str]) -> tuple[list[str], list[str]]:
    """The layouts to try first, and those to try if none of the first has rows that sum to 1."""
    sizes = raw.sizes(possible[0])
    assert sizes is not None
    if 1 in sizes:  # with one state or one action, only the order of from and to matters
        forward = [layout for layout in possible if is_forward(layout)]
        backward = [layout for layout in possible if not is_forward(layout)]
        usual = [layout for layout in forward if layout in raw.conventions] or forward
        return usual[:1], backward[:1]

    labelled = [layout for layout in possible if _labels_fit(raw, layout)]
    candidates = labelled or possible
    usual = [layout for layout in candidates if layout in raw.conventions]
    if not usual:
        usual = [layout for layout in labelled if is_forward(layout)]
    return usual, [layout for layout in candidates if layout not in usual]


def _labels_fit(raw: RawArray, layout: str) -> bool:
    """Whether the labels bear a layout out: both axes of states agree, or a matrix's blocks are named."""
    labels = raw.named_labels(layout)
    named_blocks = len(raw.shape) == 2 and bool(labels["action"]) and not all(labels.values())
    return named_blocks or match(labels["from"], labels["to"]) is not None


def _faulty_rows(entries: Entries) -> int:
    """The number of rows that are neither a distribution nor wholly absent, plus that of states with no action."""
    sums = np.nan_to_num(entries.row_sums())
    nan_counts = np.bincount(entries.pairs()[np.isnan(entries.values)], minlength=len(sums))
    is_distribution = np.abs(sums - 1) <= ROUNDING
    is_absent = (sums == 0) & ((nan_counts == 0) | (nan_counts == entries.n_states))
    faulty_rows = ~is_distribution & ~is_absent
    has_action = is_distribution.reshape(entries.n_states, -1).any(axis=1)
    return int(faulty_rows.sum() + (~has_action).sum())
