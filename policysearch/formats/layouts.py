"""Which axis of a user's array is the state, the next state and the action.

A layout names the axes in order, such as `from_to_action`. A matrix with the actions side by side or
stacked is such an array with two axes merged, the first of the two changing slowest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from policysearch.core.mdp import check_size
from policysearch.core.spaces import as_labels
from policysearch.errors import PolicySearchError, check_choice
from policysearch.formats.labels import Labels, align, is_count, match, split_actions
from policysearch.numerics.compute import Array

LAYOUTS = tuple("_".join(axes) for axes in permutations(("from", "to", "action")))
SHORTHANDS = {"ssa": "from_to_action", "ass": "action_from_to", "sas": "from_action_to"}
TOOLBOX_LAYOUTS = ("from_to_action",)  # MDPtoolbox's, in MATLAB and R
NUMPY_LAYOUTS = ("action_from_to", "from_action_to")  # pymdptoolbox's and QuantEcon's; also blocks in a matrix
ROUNDING = 0.005  # how far from 1 a row's sum may be, and still count as rounded


class Entries(NamedTuple):
    """The non-zero entries of an array over (state, action, next state)."""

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
        check_size(self.n_states * self.n_actions, len(self.values))
        return (self.states * self.n_actions + self.actions).astype(np.int32, copy=False)

    def row_sums(self) -> Array:
        return np.bincount(self.pairs(), self.values, self.n_states * self.n_actions)

    def matrix(self) -> sparse.csr_array:
        """A row for every pair. Repeated entries add up."""
        coords = self.pairs(), self.successors.astype(np.int32, copy=False)
        return sparse.csr_array((self.values, coords), (self.n_states * self.n_actions, self.n_states))


@dataclass
class RawArray:
    """An array as the user stored it, by its non-zero entries."""

    coords: tuple[Array, ...]
    values: Array
    shape: tuple[int, ...]
    labels: tuple[Labels | None, ...]  # for each axis
    per_action: bool = False  # whether it was a list of matrices, so that the first axis is the action
    three_axis_layouts: tuple[str, ...] = NUMPY_LAYOUTS  # what is usual in its format

    @classmethod
    def of(cls, array: Any, what: str) -> "RawArray":
        """From a dense, sparse, pandas or xarray array, or a list or dict with a matrix for each action."""
        if isinstance(array, RawArray):
            return array
        if isinstance(array, Mapping) and array:
            return cls._stack([cls.of(part, what) for part in array.values()], as_labels(array), what)
        if is_matrix_list(array):
            return cls._stack([cls.of(part, what) for part in array], None, what)
        if sparse.issparse(array):
            check_size(max(array.shape), array.nnz)
            entries = array.tocoo(copy=False)
            return cls(tuple(entries.coords), numeric(entries.data, what), entries.shape, (None,) * entries.ndim)
        dense = np.atleast_1d(numeric(array, what))
        check_size(0, int(np.count_nonzero(dense)))
        coords = tuple(axis.astype(np.int32) for axis in np.nonzero(dense))
        return cls(coords, dense[coords], dense.shape, _axis_labels(array, dense.ndim))

    @classmethod
    def _stack(cls, parts: list["RawArray"], actions: Labels | None, what: str) -> "RawArray":
        shape, labels = parts[0].shape, parts[0].labels
        if any(part.shape != shape for part in parts):
            sizes = ", ".join(describe_shape(part.shape) for part in parts[:8])
            raise PolicySearchError(f"The actions' {what} differ in size ({sizes}); give each all the states.")
        check_size(len(parts) * max(shape), sum(len(part.values) for part in parts))
        coords = [np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.values) for part in parts])]
        for axis, known in enumerate(labels):
            places = [align(part.labels[axis], shape[axis], f"states of one action's {what}", known) for part in parts]
            coords.append(np.concatenate([relabel(p.coords[axis], at) for p, at in zip(parts, places, strict=True)]))
        values = np.concatenate([part.values for part in parts])
        return cls(tuple(coords), values, (len(parts), *shape), (actions, *labels), per_action=True)

    @property
    def conventions(self) -> tuple[str, ...]:
        if self.per_action:
            return ("action_from_to",)
        return self.three_axis_layouts if len(self.shape) == 3 else NUMPY_LAYOUTS

    def dense(self) -> Array:
        array = np.zeros(self.shape)
        np.add.at(array, self.coords, self.values)
        return array

    def negated(self) -> "RawArray":
        return replace(self, values=-self.values)

    def sizes(self, layout: str) -> tuple[int, int] | None:
        """The numbers of states and actions under this layout, if the shape allows it."""
        axes = layout.split("_")
        if len(self.shape) == 3:
            size = dict(zip(axes, self.shape, strict=True))
            fits = size["from"] == size["to"] and (axes[0] == "action" or not self.per_action)
            return (size["from"], size["action"]) if fits and min(self.shape) else None
        if len(self.shape) != 2 or not min(self.shape) or max(self.shape) % min(self.shape) or self.per_action:
            return None
        unmerged = axes[0] if self.shape[0] < self.shape[1] else axes[2]
        return None if unmerged == "action" else (min(self.shape), max(self.shape) // min(self.shape))

    def named_labels(self, layout: str) -> dict[str, Labels | None]:
        """The labels of the axes from, to and action."""
        axes = layout.split("_")
        if len(self.shape) == 3:
            return dict(zip(axes, self.labels, strict=True))
        wide = self.shape[0] < self.shape[1]
        (single, merged), pair = (self.labels, axes[1:]) if wide else (self.labels[::-1], axes[:2])
        actions, states, count = None, None, max(self.shape) // min(self.shape)
        if count == 1:
            states = merged
        elif merged:
            grid = np.array(merged, dtype=object)
            groups = grid.reshape(count, -1) if pair[0] == "action" else grid.reshape(-1, count).T
            actions, states = split_actions(groups.tolist()) or (None, None)
        return {"from": states, "to": states, "action": actions} | {axes[0 if wide else 2]: single}

    def read(self, layout: str) -> Entries:
        sizes, axes, coords = self.sizes(layout), layout.split("_"), self.coords
        assert sizes is not None
        check_size(sizes[0] * sizes[1], len(self.values))
        length = {"from": sizes[0], "to": sizes[0], "action": sizes[1]}
        if len(self.shape) == 2 and self.shape[0] < self.shape[1]:
            coords = (coords[0], *np.divmod(coords[1], length[axes[2]]))
        elif len(self.shape) == 2:
            coords = (*np.divmod(coords[0], length[axes[1]]), coords[1])
        named, labels = dict(zip(axes, coords, strict=True)), self.named_labels(layout)
        rows, columns = labels["from"], labels["to"]
        successors = relabel(named["to"], align(columns, sizes[0], "next states' labels", rows))
        if columns and not is_count(columns, "[VX]?") and (not rows or is_count(rows, "")):
            rows = rows if match(columns, rows) is not None else columns
        return Entries(named["from"], named["action"], successors, self.values, *sizes, rows, labels["action"])


def relabel(indices: Array, positions: Array) -> Array:
    """Indices into a list, as indices into the order in which `positions` picks from it."""
    unchanged = np.array_equal(positions, np.arange(len(positions)))
    return indices if unchanged else np.argsort(positions).astype(np.int32)[indices]


def is_matrix_list(array: Any) -> bool:
    return isinstance(array, list | tuple) and len(array) > 0 and all(len(getattr(m, "shape", ())) == 2 for m in array)


def numeric(array: Any, what: str) -> Array:
    try:
        if not np.iscomplexobj(array):
            return np.ma.filled(array.astype(float), np.nan) if np.ma.isMA(array) else np.asarray(array, dtype=float)
    except (TypeError, ValueError):
        pass
    raise PolicySearchError(f"The {what} are not a regular array of real numbers; check what was saved.")


def describe_shape(shape: Sequence[int]) -> str:
    return " x ".join(f"{length:,}" for length in shape)


def _axis_labels(array: Any, axes: int) -> tuple[Labels | None, ...]:
    if isinstance(array, pd.DataFrame | pd.Series):
        indexes = array.axes
    else:
        indexes = [array.indexes.get(axis) for axis in getattr(array, "dims", ())] or [None] * axes  # xarray's
    return tuple(None if index is None or isinstance(index, pd.RangeIndex) else as_labels(index) for index in indexes)


def choose_layout(raw: RawArray, given: str | None) -> str:
    """The layout that the user gave, or else the one that shape, labels, row sums and format point to.

    If no layout gives rows that sum to 1, the nearest is returned, so that the faulty row can be named.
    """
    possible, conventions = [layout for layout in LAYOUTS if raw.sizes(layout)], list(raw.conventions)
    if not possible:
        raise PolicySearchError(
            f"The transitions are {describe_shape(raw.shape)}; they need two axes of states and one of actions, "
            "or a states x states matrix for each action."
        )
    if given is not None:
        layout = SHORTHANDS.get(str(given).lower(), str(given).lower())
        check_choice(f"problem.layout for transitions of {describe_shape(raw.shape)} called", layout, possible)
        return layout
    if 1 in raw.sizes(possible[0]):  # type: ignore[operator]  # then only the order of from and to matters
        forward = [layout for layout in possible if is_forward(layout)]
        conventions = [layout for layout in forward if layout in conventions][:1] or forward[:1]
        possible = [*conventions, *[layout for layout in possible if layout not in forward][:1]]
    elif labelled := [layout for layout in possible if _labels_fit(raw.named_labels(layout), len(raw.shape))]:
        possible = labelled
        conventions = [layout for layout in possible if layout in conventions] or list(filter(is_forward, possible))
    usual = [layout for layout in possible if layout in conventions]
    faults: dict[str, int] = {}
    for group in (usual, [layout for layout in possible if layout not in usual]):
        faults |= {layout: _faults(raw.read(layout)) for layout in group}
        sound = [layout for layout in group if faults[layout] == 0]
        if len(sound) > 1:
            choices = " or ".join(f"problem.layout={layout}" for layout in sound)
            raise PolicySearchError(
                f"The transitions ({describe_shape(raw.shape)}) can be read in {len(sound)} ways, whose rows all sum "
                f"to 1; name the order of their axes with {choices}."
            )
        if sound:
            return sound[0]
    return min(faults, key=faults.__getitem__)


def is_forward(layout: str) -> bool:
    return layout.index("from") < layout.index("to")


def _labels_fit(labels: Mapping[str, Labels | None], axes: int) -> bool:
    """Whether the labels bear a layout out: both axes of states agree, or a matrix's blocks are named."""
    named_blocks = axes == 2 and bool(labels["action"]) and not all(labels.values())
    return named_blocks or match(labels["from"], labels["to"]) is not None


def _faults(entries: Entries) -> int:
    """The number of rows that are neither a distribution nor wholly absent, and of states with no action."""
    sums = np.nan_to_num(entries.row_sums())
    missing = np.bincount(entries.pairs()[np.isnan(entries.values)], minlength=len(sums))
    sound = np.abs(sums - 1) <= ROUNDING
    absent = (sums == 0) & ((missing == 0) | (missing == entries.n_states))
    return int((~sound & ~absent).sum() + (~sound.reshape(entries.n_states, -1).any(axis=1)).sum())
