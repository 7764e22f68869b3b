"""The shape of a river: a tree of named reaches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from policysearch.ecosystems.tamarisk.constants import PER_REACH, check_constant
from policysearch.ecosystems.tamarisk.table import read_basin
from policysearch.errors import PolicySearchError, check_choice, check_count
from policysearch.numerics.compute import Array

MAX_REACHES = 20_000


@dataclass(frozen=True)
class River:
    """One basin.

    Attributes:
        names: of the reaches.
        flows_into: the position of the reach below each, and -1 for the outlet.
        constants: a value for each reach, for any of the settings that reaches can differ in.
        notes: how its table was read.

    >>> river = River(("Mouth", "North", "South"), flows_into=(-1, 0, 0), constants={"slots": (3, 1, 2)})
    >>> river.depth.tolist(), ps.Tamarisk(network=river).reach_slots.tolist()
    ([0, 1, 1], [3, 1, 2])
    """

    names: tuple[str, ...]
    flows_into: tuple[int, ...]
    constants: Mapping[str, Sequence[float]] = field(default_factory=dict, hash=False)
    notes: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if len(self) > MAX_REACHES:
            raise PolicySearchError(
                f"The river has {len(self):,} reaches, and the limit is {MAX_REACHES:,}; choose a tributary's basin "
                "with problem.outlet, or merge short reaches."
            )
        check_count("The number of reaches", len(self))
        self._check_shape()
        for name, values in self.constants.items():
            check_choice("constant of a reach called", name, PER_REACH)
            if np.shape(values) != (len(self),):
                raise PolicySearchError(f"The river's {name} needs a number for each of its {len(self):,} reaches.")
            for reach, value in zip(self.names, np.asarray(values).tolist(), strict=True):
                check_constant(name, value, label=f"The {name} of {reach!r}")

    def _check_shape(self) -> None:
        if len(self.flows_into) != len(self) or not all(-1 <= below < len(self) for below in self.flows_into):
            raise PolicySearchError("flows_into needs, for each reach, the index of the one below it or -1.")
        outlets = [name for name, below in zip(self.names, self.flows_into, strict=True) if below < 0]
        if len(outlets) > 1:
            raise PolicySearchError(
                f"The river has {len(outlets)} outlets, such as {outlets[0]!r} and {outlets[1]!r}; "
                "give every reach but one a flows_into."
            )
        if len(self.order) < len(self):
            raise PolicySearchError(
                f"The river has a cycle ({' -> '.join(self._cycle())}); every reach must lead to one outlet, "
                "whose flows_into is empty."
            )

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def binary(cls, reaches: int) -> "River":
        """Reach i flows into reach (i - 1) // 2."""
        indices = range(check_count("problem.reaches", reaches, 1, MAX_REACHES))
        return cls(tuple(f"reach {i}" for i in indices), tuple((i - 1) // 2 for i in indices))

    @classmethod
    def read(cls, path: str | Path, outlet: object = None, shape_only: bool = False) -> "River":
        """From a table with the columns `reach` and `flows_into`.

        Args:
            outlet: the lowest reach to keep.
            shape_only: leaves out the columns that give each reach its own constants.
        """
        return cls(*read_basin(path, outlet, shape_only))

    @cached_property
    def below(self) -> Array:
        return np.array(self.flows_into)

    @cached_property
    def tributaries(self) -> list[list[int]]:
        above: list[list[int]] = [[] for _ in self.names]
        for reach, below in enumerate(self.flows_into):
            if below >= 0:
                above[below].append(reach)
        return above

    @cached_property
    def order(self) -> Array:
        """The reaches from the outlet up, each after the one that it flows into."""
        order = [reach for reach, below in enumerate(self.flows_into) if below < 0]
        for reach in order:
            order.extend(self.tributaries[reach])
        return np.array(order)

    @cached_property
    def depth(self) -> Array:
        """The number of reaches below each."""
        depth = np.zeros(len(self), int)
        for reach in self.order[1:]:
            depth[reach] = depth[self.flows_into[reach]] + 1
        return depth

    @cached_property
    def height(self) -> Array:
        """`depth`, scaled to run from 0 at the outlet to 1 at the farthest headwater."""
        return (self.depth / max(1, self.depth.max())).astype(np.float32)

    def _cycle(self) -> list[str]:
        reach = min(set(range(len(self))) - set(self.order))
        visited: dict[int, int] = {}
        while reach not in visited:
            visited[reach] = len(visited)
            reach = self.flows_into[reach]
        return [self.names[i] for i in [*list(visited)[visited[reach] :], reach]]
