"""An action at each node of a grid over continuous variables: what `solve` gives for a continuous model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.levers import Levers
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.text import exact_number
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.numerics.interpolation import corners, grid_nodes, midpoints
from policysearch.policies.action_list import ActionList, Listed

MOST_LINES = 12  # in which a lever's curve is summed up


class GridPolicy(Policy):
    """Between the nodes, their actions are blended or the nearest is taken. Beyond the grid, it acts as at its edge.

    Args:
        axes: each variable's values at the nodes, with categories by name.
        actions: those that the table uses.
        choices: indices into `actions`, with the last variable changing fastest: (nodes,), or (years, nodes).
        blend: whether to interpolate numeric levers, and let the nodes around a state vote on all else.
    """

    kind = "grid"

    def __init__(
        self,
        problem: Problem,
        axes: Mapping[str, Sequence[Any]],
        actions: Listed,
        choices: Sequence[Any] | Array,
        blend: bool = True,
    ) -> None:
        super().__init__(problem)
        variables = self.problem.variables
        fits = [v.name for v in variables] == list(axes)
        if not fits or any(v.categories and tuple(axes[v.name]) != v.categories for v in variables):
            raise PolicySearchError(
                f"This grid policy was made for other variables than those of {self.problem.name}; give the problem "
                "settings of the run that saved it."
            )
        self.axes = [
            np.arange(len(v.categories), dtype=float) if v.categories else np.array(axes[v.name], float)
            for v in variables
        ]
        self.actions = ActionList(self.problem, actions)
        self.choices = np.asarray(choices)
        self.blend = blend
        self.stationary = self.choices.ndim == 1
        if not self.stationary and len(self.choices) != self.problem.objective.horizon:
            raise PolicySearchError(f"This policy has a table for each year; set problem.horizon={len(self.choices)}.")

    def act(self, states: Array, step: int = 0) -> Array:
        blended = [self.blend and not variable.categories for variable in self.problem.variables]
        nodes, weights = corners(self.axes, blended, self.problem.observe(states))
        return self.actions.take(states, self._choices_in(step).take(nodes), weights)

    def _choices_in(self, step: int) -> Array:
        return self.choices if self.stationary else self.choices[step]

    def table(self, year: int = 1) -> pd.DataFrame:
        """A row for each node, with its variables and its action."""
        choices = self._choices_in(year - 1)
        acts = {"action": np.array(self.actions.labels, object)[choices]}
        acts = {**self.problem.actions.columns(self.actions.batch[..., choices]), **acts}
        states = {}
        for variable, values in zip(self.problem.variables, grid_nodes(self.axes), strict=True):
            is_taken = variable.name in (*acts, "value", "year")
            states[f"state_{variable.name}" if is_taken else variable.name] = variable.display(values)
        return pd.DataFrame(states | acts)

    def settings(self) -> dict[str, Any]:
        axes = {v.name: v.display(axis).tolist() for v, axis in zip(self.problem.variables, self.axes, strict=True)}
        return {"axes": axes, "actions": self.actions.listed, "choices": self.choices.tolist(), "blend": self.blend}

    def describe(self) -> list[str]:
        """With one numeric variable, the first year's rule. With more, the table is the description."""
        variable, *others = self.problem.variables
        if others or variable.categories:
            return []
        is_curve = self.blend and isinstance(self.problem.actions, Levers)
        lines = list(self._curve(variable.name) if is_curve else self._intervals(variable.name))
        return lines if self.stationary else ["in the first year:", *lines]

    def _intervals(self, name: str) -> Iterator[str]:
        choices = self._choices_in(0)
        changes = np.flatnonzero(np.diff(choices))
        cuts = [exact_number(cut) for cut in midpoints(self.axes[0])[changes]]
        labels = [self.actions.labels[choice] for choice in choices[[*changes, -1]]]
        for i, (cut, label) in enumerate(zip(cuts, labels, strict=False)):
            yield f"if {cuts[i - 1]} < {name} <= {cut}: {label}" if i else f"if {name} <= {cut}: {label}"
        yield f"if {name} > {cuts[-1]}: {labels[-1]}" if cuts else labels[-1]

    def _curve(self, name: str) -> Iterator[str]:
        """Some of the nodes, from the last of the first level stretch to the first of the last."""
        choices = self._choices_in(0)
        changes = np.flatnonzero(np.diff(choices))
        if not len(changes):
            yield self.actions.labels[choices[0]]
            return
        (axis,) = self.axes
        first, last = changes[0], changes[-1] + 1
        shown = np.unique(np.searchsorted(axis, np.linspace(axis[first], axis[last], MOST_LINES)).clip(first, last))
        for node in shown:
            lead = f"if {name} <=" if node == first else f"if {name} >=" if node == last else f"at {name} ="
            yield f"{lead} {exact_number(float(axis[node]))}: {self.actions.labels[choices[node]]}"
        yield f"in between, it follows the {len(axis):,} rows of policy.csv in straight lines"
