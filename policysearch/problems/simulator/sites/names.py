"""Arrays that refuse a comparison that can never hold. NumPy would answer it with all False, in silence."""

from collections.abc import Collection
from typing import Any

import numpy as np

from policysearch.formats.labels import match_key
from policysearch.numerics.compute import Array


class Names(np.ndarray):
    """Text, such as categories.

    Attributes:
        known: the names that it holds.
        is_complete: whether no other name exists. A site's attribute may lack one that another network has.
    """

    known: Collection[str] = ()
    is_complete = False

    def __array_finalize__(self, source: Any) -> None:
        self.known = getattr(source, "known", ())
        self.is_complete = getattr(source, "is_complete", False)

    def __eq__(self, other: Any) -> Any:
        return np.asarray(self) == self._checked(other)

    def __ne__(self, other: Any) -> Any:
        return np.asarray(self) != self._checked(other)

    def _checked(self, other: Any) -> Any:
        is_text = np.asarray(other).dtype.kind in "UO"
        is_unknown = isinstance(other, str) and other not in self.known
        if not is_text or (is_unknown and (self.is_complete or match_key(other) in map(match_key, self.known))):
            raise ValueError(f"{other!r:.40} is compared with names, and is none of {', '.join(list(self.known)[:12])}")
        return np.asarray(other)


class Flags(np.ndarray):
    """True and false, which a table may have spelt as yes and no."""

    def __eq__(self, other: Any) -> Any:
        return np.asarray(self) == _not_text(other)

    def __ne__(self, other: Any) -> Any:
        return np.asarray(self) != _not_text(other)


def _not_text(other: Any) -> Any:
    if isinstance(other, str):
        raise ValueError(f"{other!r} is compared with a column that is read as true and false, and needs no comparison")
    return np.asarray(other)


def guard_names(values: Array, known: Collection[str], is_complete: bool) -> Array:
    """Text as `Names`, and anything else as it is."""
    if values.dtype.kind != "U":
        return values
    names = values.view(Names)
    names.known = known
    names.is_complete = is_complete
    return names
