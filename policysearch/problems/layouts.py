"""Which axis of a user's transition array is the state, the next state and the action.

A layout names the axes in order, such as `from_to_action`. A matrix with the actions side by side or
stacked is such an array with two axes merged, the first of the two changing slowest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError, check_choice

LAYOUTS = tuple("_".join(axes) for axes in permutations(("from", "to", "action")))
SHORTHANDS = {"ssa": "from_to_action", "ass": "action_from_to", "sas": "from_action_to"}
ROUNDING = 0.005  # how far from 1 a row's sum may be, and still count as rounded


class Entries(NamedTuple):
    """The non-zero entries of an array over (state, action, next state)."""

    states: Array
    actions: Array
    successors: Array
    values: Array
    n_states: int
    n_actions: int

    def pairs(self) -> Array:
        return self.states * np.int64(self.n_actions) + self.actions

    def row_sums(self) -> Array:
        return np.bincount(self.pairs(), self.values, self.n_states * self.n_actions)


@dataclass
class RawArray:
    """An array as the user stored it, by its non-zero entries."""

    coords: tuple[Array, ...]
    values: Array
    shape: tuple[int, ...]
    per_action: bool = False  # whether it was a list of matrices, so that the first axis is the action

    @classmethod
    def of(cls, array: Any, what: str) -> "RawArray":
        """From a dense or sparse array, or a list of matrices with one for each action."""
        if is_matrix_list(array):
            parts = [cls.of(matrix, what) for matrix in array]
            if len({part.shape for part in parts}) > 1:
                sizes = ", ".join(describe_shape(part.shape) for part in parts[:8])
                raise PolicySearchError(f"The actions' {what} differ in size ({sizes}); each must be states x states.")
            action = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.values) for part in parts])
            rows, columns, values = (
                np.concatenate(x) for x in zip(*((*p.coords, p.values) for p in parts), strict=True)
            )
            return cls((action, rows, columns), values, (len(parts), *parts[0].shape), per_action=True)
        if sparse.issparse(array):
            entries = array.tocoo(copy=False)
            return cls(tuple(entries.coords), numeric(entries.data, what), entries.shape)
        dense = numeric(array, what)
        coords = tuple(axis.astype(np.int32) for axis in np.nonzero(np.atleast_1d(dense)))
        return cls(coords, np.atleast_1d(dense)[coords], dense.shape)

    def sizes(self, layout: str) -> tuple[int, int] | None:
        """The numbers of states and actions under this layout, if the shape allows it."""
        axes = layout.split("_")
        if len(self.shape) == 3:
            size = dict(zip(axes, self.shape, strict=True))
            fits = size["from"] == size["to"] and (axes[0] == "action" or not self.per_action)
            return (size["from"], size["action"]) if fits and min(self.shape) else None
        if len(self.shape) != 2 or not min(self.shape) or max(self.shape) % min(self.shape):
            return None
        unmerged = axes[0] if self.shape[0] < self.shape[1] else axes[2]
        return None if unmerged == "action" else (min(self.shape), max(self.shape) // min(self.shape))

    def read(self, layout: str) -> Entries:
        sizes, axes, coords = self.sizes(layout), layout.split("_"), self.coords
        assert sizes is not None
        length = {"from": sizes[0], "to": sizes[0], "action": sizes[1]}
        if len(self.shape) == 2 and self.shape[0] < self.shape[1]:
            coords = (coords[0], *np.divmod(coords[1], length[axes[2]]))
        elif len(self.shape) == 2:
            coords = (*np.divmod(coords[0], length[axes[1]]), coords[1])
        named = dict(zip(axes, coords, strict=True))
        return Entries(named["from"], named["action"], named["to"], self.values, *sizes)


def is_matrix_list(array: Any) -> bool:
    return isinstance(array, list | tuple) and len(array) > 0 and all(len(getattr(m, "shape", ())) == 2 for m in array)


def numeric(array: Any, what: str) -> Array:
    try:
        if not np.iscomplexobj(array):
            return np.asarray(array, dtype=float)
    except (TypeError, ValueError):
        pass
    raise PolicySearchError(f"The {what} are not a regular array of real numbers; check what was saved.")


def describe_shape(shape: Sequence[int]) -> str:
    return " x ".join(f"{length:,}" for length in shape) or "a single number"


def choose_layout(raw: RawArray, given: str | None, conventions: Sequence[str]) -> str:
    """The layout that the user gave, or else the one that the shape, the row sums and the format point to.

    If no layout gives rows that sum to 1, the nearest is returned, so that the faulty row can be named.
    """
    possible = [layout for layout in LAYOUTS if raw.sizes(layout)]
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
        forward = [layout for layout in possible if layout.index("from") < layout.index("to")]
        conventions = [layout for layout in forward if layout in conventions][:1] or forward[:1]
        possible = [*conventions, *[layout for layout in possible if layout not in forward][:1]]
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


def _faults(entries: Entries) -> int:
    """The number of rows that are neither a distribution nor wholly absent, and of states with no action."""
    sums = np.nan_to_num(entries.row_sums())
    missing = np.bincount(entries.pairs()[np.isnan(entries.values)], minlength=len(sums))
    sound = np.abs(sums - 1) <= ROUNDING
    absent = (sums == 0) & ((missing == 0) | (missing == entries.n_states))
    return int((~sound & ~absent).sum() + (~sound.reshape(entries.n_states, -1).any(axis=1)).sum())
