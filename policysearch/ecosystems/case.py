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
    """The constants of a case study that is small enough for a transition matrix. `build()` makes the problem.

    A subclass declares its constants as fields, and gives `rule_words` and `_tabulate`.

    Attributes:
        rule_words: what each of its fixed rules does.
        discount: the weight of the next step's value.
        horizon: the number of decisions, or None for no limit.
    """

    rule_words: ClassVar[Mapping[str, str]]

    name: str
    discount: float
    horizon: int | None = None

    def __post_init__(self) -> None:
        Objective.of(self.discount, self.horizon)  # refuses bad values at once

    def build(self) -> TabularProblem:
        problem = self._tabulate()
        problem.notes = ()  # they tell users how their own input was read
        constants = {key: value for key, value in asdict(self).items() if key != "name"}
        problem.origin = type(self).__name__, constants
        problem.rule_words = self.rule_words
        return problem

    @abstractmethod
    def _tabulate(self) -> TabularProblem:
        """Check the constants, and compute the transitions and rewards."""

    @property
    def common(self) -> dict[str, Any]:
        """The arguments that every case passes on to `from_arrays` or `from_function`."""
        return {"name": self.name, "discount": self.discount, "horizon": self.horizon}

    def check(self, low: float, high: float, *keys: str) -> None:
        """Require each of the named constants to be a number from `low` to `high`."""
        for key in keys:
            check_number(f"problem.{key}", getattr(self, key), low, high)


def matrix_from_rows(rows: Iterable[tuple[Array, Array]]) -> csr_array:
    """A square sparse matrix, from the columns and the values of each row's entries."""
    row_columns, row_values = zip(*rows, strict=True)
    size = len(row_columns)
    values = np.concatenate(row_values)
    columns = np.concatenate(row_columns, dtype=np.int32)
    row_starts = np.cumsum([0, *map(len, row_columns)], dtype=np.int32)
    return csr_array((values, columns, row_starts), shape=(size, size))
