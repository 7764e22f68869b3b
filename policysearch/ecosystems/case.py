"""What the case studies share."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.objective import Objective
from policysearch.core.problem import ProblemSpec
from policysearch.errors import check_number
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.model import TabularProblem


@dataclass(kw_only=True)
class Case(ProblemSpec):
    """A model's constants. `build()` makes the problem."""

    rule_words: ClassVar[Mapping[str, str]]

    name: str
    discount: float
    horizon: int | None = None

    def __post_init__(self) -> None:
        Objective.of(self.discount, self.horizon)

    def build(self) -> TabularProblem:
        problem = self._tabulate()
        problem.notes = ()  # they tell users how their own input was read
        problem.origin = type(self).__name__, {key: x for key, x in asdict(self).items() if key != "name"}
        problem.rule_words = self.rule_words
        return problem

    @abstractmethod
    def _tabulate(self) -> TabularProblem: ...

    @property
    def common(self) -> dict[str, Any]:
        return {"name": self.name, "discount": self.discount, "horizon": self.horizon}

    def check(self, low: float, high: float, *keys: str) -> None:
        for key in keys:
            check_number(f"problem.{key}", getattr(self, key), low, high)


def banded(rows: Iterable[tuple[Array, Array]]) -> csr_array:
    """A square matrix from each row's columns and values."""
    columns, values = zip(*rows, strict=True)
    starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
    return csr_array((np.concatenate(values), np.concatenate(columns, dtype=np.int32), starts), (len(columns),) * 2)
