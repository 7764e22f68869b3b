"""What lets an interrupted search go on to the same result. It is plain arrays, with no pickle."""

from collections import deque
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from policysearch.formats.storage import atomically, read_arrays
from policysearch.numerics.compute import Array


class Checkpoint:
    """The progress of a search, in one of two forms.

    An optimizer whose state is hidden in a library is run again from the start, and `answer` replays the results of
    its earlier simulations. One that learns as it goes names the attributes to `keep`.

    Args:
        path: the file to save to, and to resume from if it exists. With None, nothing is saved.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._kept: list[tuple[Any, str]] = []  # owners and their attributes, stored under their positions here
        self._answers: list[Array] = []
        self._stored = (path and read_arrays(path)) or {}
        answers = self._stored.get("answers", np.empty(0))  # end to end
        ends = self._stored.get("ends", np.empty(0, int))
        self._to_replay = deque(np.split(answers, ends)[:-1])

    @property
    def replaying(self) -> bool:
        """Whether stored answers remain, so that the search has not yet reached where it was interrupted."""
        return bool(self._to_replay)

    def answer(self, simulate: Callable[[], Array]) -> Array:
        """The next stored answer, or when none remain, the vector that `simulate` returns."""
        answer = self._to_replay.popleft() if self._to_replay else simulate()
        self._answers.append(answer)
        return answer

    def keep(self, owner: object, *attributes: str) -> None:
        """Save these from now on, and restore them if they were saved before.

        Each is a number or an array, and its name may be dotted, as "policy.theta". They are matched by position, so
        every run of a search must keep the same ones in the same order.
        """
        for attribute in attributes:
            stored = self._stored.get(str(len(self._kept)))
            if stored is not None:
                _restore(owner, attribute, stored)
            self._kept.append((owner, attribute))

    def save(self) -> None:
        if not self.path:
            return
        arrays = {}
        for position, (owner, attribute) in enumerate(self._kept):
            arrays[str(position)] = np.asarray(attrgetter(attribute)(owner))
        if any(array.dtype == object for array in arrays.values()):  # Gymnasium's states would need pickle
            return
        arrays["answers"] = np.concatenate([[], *self._answers])
        arrays["ends"] = np.cumsum([len(answer) for answer in self._answers], dtype=int)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with atomically(self.path) as partial:
            np.savez(partial, **arrays)  # type: ignore[arg-type]


def _restore(owner: object, attribute: str, stored: Array) -> None:
    parent, _, name = attribute.rpartition(".")
    target = attrgetter(parent)(owner) if parent else owner
    value = stored if stored.ndim else stored.item()
    setattr(target, name, value)
