"""A user's array of any library, and reading it as transitions or rewards under a given layout.

A layout names the axes in order, such as `from_to_action`. A matrix with the actions side by side or
stacked is such an array with two axes merged, the first of the two changing slowest.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from policysearch.core.mdp import check_size
from policysearch.core.text import as_labels
from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.labels import Labels, align, is_count, match, relabel, split_actions
from policysearch.numerics.compute import Array

TOOLBOX_LAYOUTS = ("from_to_action",)  # MDPtoolbox's, in MATLAB and R
NUMPY_LAYOUTS = ("action_from_to", "from_action_to")  # pymdptoolbox's and QuantEcon's; also blocks in a matrix


@dataclass
class RawArray:
    """An array as the user stored it, by its non-zero entries. What its axes stand for is not yet known."""

    coords: tuple[Array, ...]  # for each axis, every entry's index along it
    values: Array
    shape: tuple[int, ...]
    labels: tuple[Labels | None, ...]  # for each axis
    per_action: bool = False  # whether it was a list of matrices, so that the first axis is the action
    three_axis_layouts: tuple[str, ...] = NUMPY_LAYOUTS  # what is usual in its format
    nested: bool = False  # whether it was a list of lists of matrices

    @classmethod
    def of(cls, array: Any, what: str) -> "RawArray":
        """From a dense, sparse, pandas or xarray array, or a list or dict with a matrix for each action.

        Args:
            what: the array's name in a message, such as "transitions".
        """
        if isinstance(array, RawArray):
            return array
        if isinstance(array, Mapping) and array:
            return cls._stack([cls.of(part, what) for part in array.values()], as_labels(array), what)
        if is_matrix_list(array) or is_list_of_models(array):
            return cls._stack([cls.of(part, what) for part in array], None, what)
        if sparse.issparse(array):
            check_size(max(array.shape), array.nnz)
            coo = array.tocoo(copy=False)
            return cls(tuple(coo.coords), numeric(coo.data, what), coo.shape, labels=(None,) * coo.ndim)
        dense = np.atleast_1d(numeric(array, what))
        check_size(0, int(np.count_nonzero(dense)))
        coords = tuple(axis.astype(np.int32) for axis in np.nonzero(dense))
        return cls(coords, dense[coords], dense.shape, labels=_axis_labels(array, dense.ndim))

    @classmethod
    def _stack(cls, parts: list["RawArray"], actions: Labels | None, what: str) -> "RawArray":
        """Join the actions' arrays along a new first axis, with their labelled states in the first one's order."""
        first = parts[0]
        if any(part.shape != first.shape for part in parts):
            sizes = ", ".join(describe_shape(part.shape) for part in parts[:8])
            raise PolicySearchError(f"The actions' {what} differ in size ({sizes}); give each all the states.")
        counts = [len(part.values) for part in parts]
        check_size(len(parts) * max(first.shape), sum(counts))

        coords = [np.repeat(np.arange(len(parts), dtype=np.int32), counts)]
        for axis, known in enumerate(first.labels):
            indices = []
            for part in parts:
                order = align(part.labels[axis], first.shape[axis], f"states of one action's {what}", known)
                indices.append(relabel(part.coords[axis], order))
            coords.append(np.concatenate(indices))
        return cls(
            coords=tuple(coords),
            values=np.concatenate([part.values for part in parts]),
            shape=(len(parts), *first.shape),
            labels=(actions, *first.labels),
            per_action=True,
            nested=first.per_action,
        )

    @property
    def conventions(self) -> tuple[str, ...]:
        """The layouts that are usual for an array that was stored like this one."""
        if self.per_action:
            return ("action_from_to",)
        return self.three_axis_layouts if len(self.shape) == 3 else NUMPY_LAYOUTS

    @property
    def _is_wide(self) -> bool:
        """For a matrix: whether its columns, and not its rows, are the two merged axes."""
        return self.shape[0] < self.shape[1]

    def dense(self) -> Array:
        array = np.zeros(self.shape)
        np.add.at(array, self.coords, self.values)
        return array

    def slices(self, axis: int) -> list["RawArray"]:
        """The array at each index along an axis, without that axis.

        >>> [part.dense().tolist() for part in RawArray.of([[1, 2], [3, 4]], "rewards").slices(1)]
        [[1.0, 3.0], [2.0, 4.0]]
        """
        order = np.argsort(self.coords[axis], kind="stable")
        ends = np.bincount(self.coords[axis], minlength=self.shape[axis]).cumsum()
        return [self._without_axis(axis, entries) for entries in np.split(order, ends[:-1])]

    def first_slice(self, axis: int) -> "RawArray":
        return self._without_axis(axis, np.flatnonzero(self.coords[axis] == 0))

    def _without_axis(self, axis: int, entries: Array) -> "RawArray":
        others = [other for other in range(len(self.shape)) if other != axis]
        return RawArray(
            coords=tuple(self.coords[other][entries] for other in others),
            values=self.values[entries],
            shape=tuple(self.shape[other] for other in others),
            labels=tuple(self.labels[other] for other in others),
            per_action=self.nested if axis == 0 else self.per_action,
            three_axis_layouts=self.three_axis_layouts,
        )

    def negated(self) -> "RawArray":
        return replace(self, values=-self.values)

    def sizes(self, layout: str) -> tuple[int, int] | None:
        """The numbers of states and actions under this layout, or None if the shape does not allow it.

        >>> RawArray.of(np.ones((3, 6)), "transitions").sizes("from_action_to")
        (3, 2)
        """
        axes = layout.split("_")
        if len(self.shape) == 3:
            length = dict(zip(axes, self.shape, strict=True))
            if 0 in self.shape or length["from"] != length["to"]:
                return None
            if self.per_action and axes[0] != "action":
                return None
            return length["from"], length["action"]
        if len(self.shape) != 2 or self.per_action or not is_block_shape(*self.shape):
            return None
        unmerged = axes[0] if self._is_wide else axes[2]
        if unmerged == "action":
            return None
        n_states = min(self.shape)
        return n_states, max(self.shape) // n_states

    def named_labels(self, layout: str) -> dict[str, Labels | None]:
        """The labels of the axes "from", "to" and "action" under this layout."""
        axes = layout.split("_")
        if len(self.shape) == 3:
            return dict(zip(axes, self.labels, strict=True))
        if self._is_wide:
            unmerged_axis, *merged_axes = axes
            unmerged, merged = self.labels
        else:
            *merged_axes, unmerged_axis = axes
            merged, unmerged = self.labels
        n_actions = max(self.shape) // min(self.shape)
        actions, states = _split_merged_labels(merged, n_actions, action_first=merged_axes[0] == "action")
        labels = {"from": states, "to": states, "action": actions}
        labels[unmerged_axis] = unmerged
        return labels

    def read(self, layout: str) -> Entries:
        """The entries under a layout that the shape allows. Labelled next states are put in the states' order."""
        sizes = self.sizes(layout)
        assert sizes is not None
        n_states, n_actions = sizes
        check_size(n_states * n_actions, len(self.values))
        coords = self._named_coords(layout, n_states, n_actions)
        labels = self.named_labels(layout)
        order = align(labels["to"], n_states, "next states' labels", labels["from"])
        return Entries(
            states=coords["from"],
            actions=coords["action"],
            successors=relabel(coords["to"], order),
            values=self.values,
            n_states=n_states,
            n_actions=n_actions,
            state_labels=_state_labels(labels["from"], labels["to"]),
            action_labels=labels["action"],
        )

    def _named_coords(self, layout: str, n_states: int, n_actions: int) -> dict[str, Array]:
        """Every entry's index along "from", "to" and "action". A matrix's merged axes are taken apart."""
        axes = layout.split("_")
        coords = self.coords
        if len(self.shape) == 2:
            length = {"from": n_states, "to": n_states, "action": n_actions}
            rows, columns = coords
            if self._is_wide:
                coords = (rows, *np.divmod(columns, length[axes[2]]))
            else:
                coords = (*np.divmod(rows, length[axes[1]]), columns)
        return dict(zip(axes, coords, strict=True))


def _split_merged_labels(
    merged: Labels | None, n_actions: int, action_first: bool
) -> tuple[Labels | None, Labels | None]:
    """The actions and the states that the labels of a merged axis name, where they do."""
    if n_actions == 1:
        return None, merged
    if not merged:
        return None, None
    labels = np.array(merged, dtype=object)
    by_action = labels.reshape(n_actions, -1) if action_first else labels.reshape(-1, n_actions).T
    return split_actions(by_action.tolist()) or (None, None)


def _state_labels(of_states: Labels | None, of_next_states: Labels | None) -> Labels | None:
    """The labels of the axis "from", unless they are absent or mere numbering and those of "to" say more."""
    if not of_next_states or is_count(of_next_states, "[VX]?"):  # R heads unnamed columns V1 or X1
        return of_states
    if of_states and not is_count(of_states, ""):
        return of_states
    if match(of_next_states, of_states) is not None:
        return of_states
    return of_next_states


def _axis_labels(array: Any, n_axes: int) -> tuple[Labels | None, ...]:
    """The labels along each axis of a pandas or xarray object. pandas' default index is no label."""
    if isinstance(array, pd.DataFrame | pd.Series):
        indexes = array.axes
    elif getattr(array, "dims", ()):
        indexes = [array.indexes.get(axis) for axis in array.dims]
    else:
        return (None,) * n_axes
    return tuple(None if index is None or isinstance(index, pd.RangeIndex) else as_labels(index) for index in indexes)


def shape_of(value: Any) -> tuple[int, ...]:
    """The shape of an array of any library, and () for anything else."""
    return getattr(value, "shape", ())


def is_block_shape(height: int, width: int) -> bool:
    """Whether a matrix of this shape is made of square blocks, stacked or side by side."""
    short, long = sorted((height, width))
    return short > 0 and long % short == 0


def is_matrix_list(array: Any) -> bool:
    """Whether it is a list or tuple of one or more arrays with two axes."""
    return isinstance(array, list | tuple) and len(array) > 0 and all(len(shape_of(part)) == 2 for part in array)


def is_list_of_models(array: Any) -> bool:
    """Whether it is a list or tuple whose items each have three axes, or a matrix for each action."""

    def is_model(part: Any) -> bool:
        matrices = list(part.values()) if isinstance(part, Mapping) else part
        return len(shape_of(part)) == 3 or is_matrix_list(matrices)

    return isinstance(array, list | tuple) and len(array) > 0 and all(map(is_model, array))


def numeric(array: Any, what: str) -> Array:
    """The array as floats, with NaN where it is masked. Complex, ragged and textual arrays are refused."""
    try:
        if not np.iscomplexobj(array):
            if np.ma.isMA(array):
                return np.ma.filled(array.astype(float), np.nan)
            return np.asarray(array, dtype=float)
    except (TypeError, ValueError):
        pass
    raise PolicySearchError(f"The {what} are not a regular array of real numbers; check what was saved.")


def describe_shape(shape: Sequence[int]) -> str:
    """A shape for a message, such as "1,000 x 1,000 x 2"."""
    return " x ".join(f"{length:,}" for length in shape)
