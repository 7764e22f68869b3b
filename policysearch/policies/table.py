"""An action for each state: what the solvers produce."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.actions import action_labels
from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, Problem, require_listable
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.policies.ranges import MOST_RANGES, ranges_in_words

MOST_SWITCHES = 4


class Table(Policy):
    """An action for each state, or for each year and state.

    Args:
        actions: the labels of the actions that the table uses.
        choices: indices into `actions`, with the states in the model's order: (states,), or for a finite horizon
            (years, states). Without them the table is *blank*, and takes each state's first allowed action.
        states: a saved table's hash of its states, which must match the problem's.

    Attributes:
        codes: (1 or years, states): the problem's own code for each choice.

    >>> fishery = ps.Fishery(grid_points=3, start="uniform").build()
    >>> policy = ps.Table(fishery, actions=["quota 0", "quota 1"], choices=[0, 0, 1])
    >>> fishery.actions.describe(policy.act(np.array([2]))[0])
    'quota 1'
    """

    kind = "table"
    problem: FiniteProblem

    def __init__(
        self,
        problem: Problem,
        actions: Sequence[str] = (),
        choices: Sequence[Any] | Array | None = None,
        states: str | None = None,
    ) -> None:
        super().__init__(require_listable(problem))
        problem = self.problem
        pairs = self.problem.pairs
        self.blank = choices is None
        if self.blank:
            actions, choices = labelled(self.problem, pairs.first_pair[:-1])
        self.labels = list(actions)
        self.choices = np.asarray(choices)
        self.stationary = self.choices.ndim == 1
        if self.choices.shape[-1] != pairs.n_states or states not in (None, _states_digest(self.problem)):
            raise PolicySearchError(
                f"This table policy was made for other states than those of {problem.name}; give the problem "
                "settings of the run that saved it."
            )
        if not self.stationary and len(self.choices) != problem.objective.horizon:
            raise PolicySearchError(f"This policy has a table for each year; set problem.horizon={len(self.choices)}.")
        code_of = {problem.actions.label(int(code)): code for code in pairs.action_codes}
        label_codes = np.array([code_of.get(label, -1) for label in self.labels])
        self.codes = label_codes[np.atleast_2d(self.choices)]
        self._check_allowed()

    def _check_allowed(self) -> None:
        problem = self.problem
        states = np.arange(problem.pairs.n_states)
        for choices, codes in zip(np.atleast_2d(self.choices), self.codes, strict=True):
            forbidden = problem.pairs.find(states, codes) < 0
            if forbidden.any():
                state = int(forbidden.argmax())
                raise PolicySearchError(
                    f"This table policy takes {self.labels[choices[state]]!r} in {problem.name_state(state)}, "
                    f"which {problem.name} does not allow; give the limits and action names of the run that saved it."
                )

    @classmethod
    def from_pairs(cls, problem: FiniteProblem, pairs: Array) -> "Table":
        """The table that takes these state-action pairs, which are shaped like `choices`."""
        actions, choices = labelled(problem, pairs)
        return cls(problem, actions, choices)

    def act(self, states: Array, step: int = 0) -> Array:
        year = 0 if self.stationary else step
        codes = self.codes[year, self.problem.index(states)]
        return self.problem.actions.decode(codes)

    def describe(self) -> list[str]:
        """The table as ranges of the variables, and of the years if it has those. Nothing if they are too many."""
        problem = self.problem
        variables = problem.variables
        values = problem.observe(problem.list_states())
        if self.stationary:
            return ranges_in_words(variables, values, self.choices, self.labels)

        # Only the years in which the table changes, and the ones before them, can end a range.
        changes = 1 + np.flatnonzero((self.choices[1:] != self.choices[:-1]).any(axis=1))
        if len(changes) >= MOST_RANGES:
            return []
        steps = np.unique([0, *changes - 1, *changes]).astype(int)
        year = Variable("year", 1, len(self.choices), whole=True)
        by_year = np.vstack([(steps + 1).repeat(values.shape[1]), np.tile(values, len(steps))])
        return ranges_in_words((year, *variables), by_year, self.choices[steps].ravel(), self.labels)

    def switch_points(self) -> dict[str, float]:
        """With one numeric variable, in the first year: where it leaves its first action, and takes a few others."""
        variable, *others = self.problem.variables
        if others or variable.categories:
            return {}
        (values,) = self.problem.observe(self.problem.list_states())
        order = np.argsort(values)
        choices = np.atleast_2d(self.choices)[0, order]
        changes = 1 + np.flatnonzero(np.diff(choices))
        if not len(changes):
            return {}
        points = {
            f"{variable.name} from which it is no longer {self.labels[choices[0]]}": float(values[order[changes[0]]])
        }
        for change in changes[1:] if len(changes) <= MOST_SWITCHES else ():
            name = f"{variable.name} from which it is {self.labels[choices[change]]}"
            points.setdefault(name, float(values[order[change]]))
        return points

    def settings(self) -> dict[str, Any]:
        return {"actions": self.labels, "choices": self.choices.tolist(), "states": _states_digest(self.problem)}


def labelled(problem: FiniteProblem, pairs: Array) -> tuple[list[str], Array]:
    """A table's `actions` and `choices` for these pairs."""
    codes, choices = np.unique(problem.pairs.actions[pairs], return_inverse=True)
    return action_labels(problem.actions, codes).tolist(), choices.reshape(pairs.shape)


def _states_digest(problem: FiniteProblem) -> str:
    """A hash of what the states mean, whatever the dynamics between them and the order of categories.

    Saved tables hold it, so how it is made must never change.
    """
    sha = hashlib.sha256()
    observed = problem.observe(problem.list_states())
    for variable, values in zip(problem.variables, observed, strict=True):
        categories = []
        if variable.categories:  # numbered in order of first appearance
            values, distinct = pd.factorize(variable.display(values))
            categories = list(distinct)
        sha.update(f"{variable.name!r}\0{categories!r}\0".encode())
        sha.update(values.astype(np.float32).tobytes() + b"\0")
    return sha.hexdigest()[:16]
