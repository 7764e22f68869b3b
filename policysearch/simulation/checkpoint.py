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
    """An optimizer whose state is hidden in a library is replayed: it gets the simulator's earlier answers again. One
    that learns as it goes names the attributes to keep."""

    def __init__(self, path: Path | None = None) -> None:
        self.path, self._kept, self._answers = path, list[tuple[Any, str]](), list[Array]()
        self._stored = (path and read_arrays(path)) or {}
        answers, ends = self._stored.get("answers", np.empty(0)), self._stored.get("ends", np.empty(0, int))
        self._to_replay = deque(np.split(answers, ends)[:-1])

    @property
    def replaying(self) -> bool:
        return bool(self._to_replay)

    def answer(self, simulate: Callable[[], Array]) -> Array:
        self._answers.append(self._to_replay.popleft() if self._to_replay else simulate())
        return self._answers[-1]

    def keep(self, owner: object, *attributes: str) -> None:
        """Save these from now on, and restore them if they were saved before."""
        for attribute in attributes:
            if (value := self._stored.get(str(len(self._kept)))) is not None:
                parent, _, name = attribute.rpartition(".")
                setattr(attrgetter(parent)(owner) if parent else owner, name, value if value.ndim else value.item())
            self._kept.append((owner, attribute))

    def save(self) -> None:
        arrays = {str(i): np.asarray(attrgetter(name)(owner)) for i, (owner, name) in enumerate(self._kept)}
        if self.path and all(array.dtype != object for array in arrays.values()):  # Gymnasium's states cannot be kept
            arrays["answers"] = np.concatenate([[], *self._answers])
            arrays["ends"] = np.cumsum([len(answer) for answer in self._answers], dtype=int)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with atomically(self.path) as partial:
                np.savez(partial, **arrays)  # type: ignore[arg-type]
