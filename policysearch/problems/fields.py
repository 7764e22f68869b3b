"""Variables or levers as a one-step function sees them: by name, with each category as the user wrote it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array
from policysearch.problems.declared import declared_variables


class Fields:
    """From a setting such as `problem.variables`. The product's own form is a float array (fields, episodes).

    Attributes:
        categories: those of each categorical field, by its name.

    >>> Fields({"deer": [0, 9], "season": ["wet", "dry"]}, "variables").as_dicts(np.array([[3.0], [1.0]]))
    [{'deer': 3, 'season': 'dry'}]
    """

    def __init__(self, declared: Mapping[str, Sequence[Any]], setting: str) -> None:
        self.declared = {str(name): values for name, values in declared.items()}
        self.variables = declared_variables(declared, setting)
        self.names = list(self.declared)
        self.categories = {field.name: list(self.declared[field.name]) for field in self.variables if field.categories}

    def only(self, names: Sequence[str]) -> "Fields":
        return Fields({name: self.declared[name] for name in names}, "variables")

    def as_dicts(self, values: Array) -> list[dict[str, Any]]:
        """A dict for each episode. It is filled a field at a time, which is five times as fast as `dict(zip(...))`."""
        first, *others = self.variables
        name = first.name
        dicts = [{name: value} for value in self._as_list(first, values[0])]
        for field, row in zip(others, values[1:], strict=True):
            name = field.name
            for one, value in zip(dicts, self._as_list(field, row), strict=True):
                one[name] = value
        return dicts

    def as_records(self, values: Array) -> Array:
        """A structured array (episodes,), whose items are indexed by name as a dict is."""
        columns = [self._as_column(field, row) for field, row in zip(self.variables, values, strict=True)]
        kind = np.dtype([(name, column.dtype) for name, column in zip(self.names, columns, strict=True)], align=True)
        records = np.empty(values.shape[1], kind)
        for name, column in zip(self.names, columns, strict=True):
            records[name] = column
        return records

    def _as_list(self, field: Variable, row: Array) -> list[Any]:
        if field.categories:
            return pick(self.categories[field.name], row.astype(int))
        return self._as_column(field, row).tolist()

    def _as_column(self, field: Variable, row: Array) -> Array:
        if field.categories:
            return np.array(self.categories[field.name]).take(row.astype(int))
        return row.astype(np.int64) if field.whole else row


Actions = list[Any] | Fields  # named actions as the user wrote them, or levers


def pick(items: list[Any], positions: Array) -> list[Any]:
    return np.fromiter(items, object).take(positions).tolist()
