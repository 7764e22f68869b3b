"""The shape of a river: a tree of named reaches."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from policysearch.errors import PolicySearchError, check_count, suggest
from policysearch.formats.account import Account
from policysearch.formats.labels import match_key
from policysearch.formats.sources import read_grid
from policysearch.formats.tables import is_blank, with_header
from policysearch.numerics.compute import Array

MAX_REACHES = 20_000
COLUMNS = {
    "reach": ("reach", "reach_name", "reach_id", "name", "id", "from"),
    "flows_into": ("flows_into", "flows_to", "downstream", "to"),
}
MEANINGS = {
    "a constant that differs between reaches, while the model has one for all": "slot slots cost costs price budget "
    "death eradication planting seeds exogenous competition upstreamrate downstreamrate maxtreated discount horizon"
}


@dataclass(frozen=True)
class River:
    names: tuple[str, ...]
    flows_into: tuple[int, ...]  # the index of the reach below each; -1 for the outlet
    notes: tuple[str, ...] = field(default=(), compare=False, repr=False)  # how its table was read

    def __post_init__(self) -> None:
        check_count("The number of reaches", len(self.names), 1, MAX_REACHES)
        if len(self.flows_into) != len(self.names) or not all(-1 <= i < len(self) for i in self.flows_into):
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
    def read(cls, path: str | Path) -> "River":
        """A river from a table with the columns `reach` and `flows_into`."""
        account = Account()
        table = with_header(read_grid(path, COLUMNS, account), COLUMNS).reading(COLUMNS, meanings=MEANINGS)
        names = table.labels("reach")
        positions: dict[str, int] = {}
        for line, name in names.items():
            if match_key(name) in positions:
                raise table.error(line, f"reach {name!r} is listed twice; give each reach one row.")
            positions[match_key(name)] = len(positions)
        flows_into = []
        for line, below in table.cells["flows_into"].items():
            if match_key(below) not in positions and not is_blank(below):
                raise table.error(
                    line,
                    f"{names[line]!r} flows into {below!r}, which is not a reach; leave the cell empty "
                    f"for the outlet. {suggest(below, names)}",
                )
            flows_into.append(positions.get(match_key(below), -1))
        return cls(tuple(names), tuple(flows_into), account.close())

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
