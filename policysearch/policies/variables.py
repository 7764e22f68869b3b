"""The shared part of policies that read a problem's named state variables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from policysearch.core.problem import KnownProblem, Problem, as_problem
from policysearch.core.sites import SiteProblem
from policysearch.core.variables import Variable
from policysearch.core.visits import MARGIN, Visits, has_loose_limits
from policysearch.errors import PolicySearchError, check_choice
from policysearch.numerics.compute import Array

Selection = Sequence[str] | Mapping[str, Sequence[float]] | None


class SelectedVariables:
    """The variables that a policy reads: all, those named, or those named with the range to scale each by.

    A saved policy keeps its ranges, so that it means the same on a problem whose ranges differ.

    Attributes:
        variables: those selected, in the order given.
        rows: where each is in `problem.observe(states)`.
        are_loose: whether their ranges are only declared ones, which may say little about where episodes go.
    """

    def __init__(self, problem: Problem, selection: Selection) -> None:
        problem = as_problem(problem)
        rows = {variable.name: row for row, variable in enumerate(problem.variables)}
        if isinstance(selection, str) or not isinstance(selection, Sequence | Mapping | None):
            raise PolicySearchError(f"policy.variables is {selection!r}; write it as a list, like [a,b].")
        names = list(rows if selection is None else selection)
        for name in names:
            if name not in rows:
                check_choice(f"state variable of {problem.name} called", name, rows)
        self.problem = problem
        self.rows = [rows[name] for name in names]
        self.variables: list[Variable] = [problem.variables[row] for row in self.rows]
        if isinstance(selection, Mapping):
            for i, name in enumerate(names):
                limits = selection[name]
                self.variables[i] = replace(self.variables[i], low=limits[0], high=limits[1])
        is_settled = isinstance(selection, Mapping) or isinstance(problem, KnownProblem | SiteProblem)
        self.are_loose = not is_settled and any(map(has_loose_limits, self.variables))
        self._by_site: dict[int | None, list[int]] = {}
        for i, variable in enumerate(self.variables):
            self._by_site.setdefault(variable.site, []).append(i)

    def read(self, states: Array) -> Array:
        """Their values, of shape (variables, episodes)."""
        return self.problem.observe(states).take(self.rows, axis=0)

    def scaled(self, states: Array) -> Array:
        """A row of ones, then each numeric variable from -1 to 1, and a row of 0 and 1 for each category."""
        values = self.read(states)
        limits = np.array([(variable.low, variable.high) for variable in self.variables]).reshape(-1, 2)
        low = limits[:, :1]
        high = limits[:, 1:]
        middle = (high + low) / 2
        half_range = np.where(high > low, (high - low) / 2, 1)
        numeric = (values - middle) / half_range

        ones = np.ones((1, values.shape[1]))
        if not any(variable.categories for variable in self.variables):
            return np.concatenate([ones, numeric], dtype=np.float32)
        rows = [ones]
        for i, variable in enumerate(self.variables):
            if variable.categories:
                rows.append(values[i] == np.arange(len(variable.categories))[:, None])
            else:
                rows.append(numeric[i : i + 1])
        return np.concatenate(rows, dtype=np.float32)

    def seen_by(self, option: int) -> list[int]:
        """The positions of the variables that bear on an option: all, or its own site's and the shared ones."""
        site = self.problem.actions.option_site(option)
        if site is None:
            return list(range(len(self.variables)))
        return self._by_site.get(site, []) + self._by_site.get(None, [])

    def ranges_from(self, visits: Visits, margin: float = MARGIN) -> dict[str, list[float]]:
        """The selection, with each loose range replaced by the one that is visited if that is far from it."""
        if not self.are_loose:
            return self.ranges()
        return {v.name: list(visits.scale(row, v, margin)) for row, v in zip(self.rows, self.variables, strict=True)}

    def ranges(self) -> dict[str, list[float]]:
        """The selection as a saved policy keeps it."""
        return {variable.name: [float(variable.low), float(variable.high)] for variable in self.variables}
