"""The actions that a table or a tree chooses among, where its states are not the problem's own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError, check_choice
from policysearch.numerics.compute import Array
from policysearch.problems.declared import declared_value

Listed = Sequence[str | Mapping[str, Any]]  # each action's name, or its levers' settings by name


class ActionList:
    """Some of a problem's actions.

    Attributes:
        listed: as a saved policy keeps them.
        batch: (*action shape, actions).
        labels: each in words.
    """

    def __init__(self, problem: Problem, listed: Listed) -> None:
        self.problem = problem
        self.listed = list(listed)
        self.batch = np.stack([self._read(action) for action in listed], axis=-1)
        self.labels = [problem.actions.describe(self.batch[..., i]) for i in range(len(listed))]

    @classmethod
    def of(cls, problem: Problem, batch: Array) -> "ActionList":
        space = problem.actions
        if not isinstance(space, Levers):
            return cls(problem, [space.describe(action) for action in batch])
        columns = {name: values.tolist() for name, values in space.columns(batch).items()}
        return cls(problem, [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])

    def _read(self, action: Any) -> Array:
        space = self.problem.actions
        if not isinstance(space, Levers):
            check_choice("action", action, space.options)
            return np.array(space.options.index(action), np.int32)
        if not isinstance(action, Mapping) or set(action) != {lever.name for lever in space.levers}:
            raise PolicySearchError(
                f"This policy was made for other levers than those of {self.problem.name}; give the problem settings "
                "of the run that saved it."
            )
        return np.array([declared_value(lever, action[lever.name], "The policy's lever") for lever in space.levers])

    def take(self, states: Array, choices: Array, weights: Array | None = None) -> Array:
        """The actions for these states, from one or more weighted choices (choices, episodes) for each.

        A numeric lever takes their weighted mean. Otherwise the allowed action or category with the most weight is
        taken, or if none that was chosen is allowed, the first that is.
        """
        space = self.problem.actions
        if isinstance(space, Levers) and len(choices) == 1:
            return self.batch[:, choices[0]]
        if weights is None:
            weights = np.ones(choices.shape)
        marks = space.marks(self.batch) if isinstance(space, Levers) else np.eye(len(space.options))[:, self.batch]
        shares = np.zeros((len(marks), choices.shape[1]))
        for chosen, weight in zip(choices, weights, strict=True):
            shares += weight * marks.take(chosen, axis=1)
        return self.problem.menu(states).best(2 * shares - 1)
