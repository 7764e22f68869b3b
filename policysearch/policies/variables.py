"""The shared part of policies that read a problem's named state variables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from policysearch.core.problem import Problem, as_problem
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError, check_choice
from policysearch.numerics.compute import Array

Selection = Sequence[str] | Mapping[str, Sequence[float]] | None


class SelectedVariables:
    """The variables that a policy reads: all, those named, or those named with the range to scale each by.

    A saved policy keeps its ranges, so that it means the same on a problem whose ranges differ.
    """

    def __init__(self, problem: Problem, selection: Selection) -> None:
        problem = as_problem(problem)
        rows = {variable.name: row for row, variable in enumerate(problem.variables)}
        if selection is not None and (isinstance(selection, str) or not isinstance(selection, Sequence | Mapping)):
            raise PolicySearchError(f"policy.variables is {selection!r}; write it as a list, like [a,b].")
        names = list(rows if selection is None else selection)
        for name in names:
            if name not in rows:
                check_choice(f"state variable of {problem.name} called", name, rows)
        self.problem, self.rows = problem, [rows[name] for name in names]
        self.variables: list[Variable] = [problem.variables[row] for row in self.rows]
        if isinstance(selection, Mapping):
            ranges = [selection[name] for name in names]
            self.variables = [replace(v, low=r[0], high=r[1]) for v, r in zip(self.variables, ranges, strict=True)]
        self._by_site: dict[int | None, list[int]] = {}
        for i, variable in enumerate(self.variables):
            self._by_site.setdefault(variable.site, []).append(i)

    def read(self, states: Array) -> Array:
        return self.problem.observe(states)[self.rows]

    def scaled(self, states: Array) -> Array:
        """A row of ones, then each numeric variable from -1 to 1, and a row of 0 and 1 for each category."""
        values = self.read(states)
        low, high = np.array([(v.low, v.high) for v in self.variables]).reshape(-1, 2).T[..., None]
        numeric = (values - (high + low) / 2) / np.where(high > low, (high - low) / 2, 1)
        rows = [np.ones((1, values.shape[1])), numeric]
        if any(variable.categories for variable in self.variables):
            rows[1:] = [
                values[i] == np.arange(len(v.categories))[:, None] if v.categories else numeric[i : i + 1]
                for i, v in enumerate(self.variables)
            ]
        return np.concatenate(rows, dtype=np.float32)

    def seen_by(self, option: int) -> list[int]:
        """The variables that bear on an option: for a site's treatment, that site's and the shared ones."""
        site = self.problem.actions.option_site(option)
        if site is None:
            return list(range(len(self.variables)))
        return self._by_site.get(site, []) + self._by_site.get(None, [])

    def ranges(self) -> dict[str, list[float]]:
        return {v.name: [float(v.low), float(v.high)] for v in self.variables}
