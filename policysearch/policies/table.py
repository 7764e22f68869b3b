"""An action for each state: what the solvers produce."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.actions import action_labels
from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, Problem, require_listable
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array


class Table(Policy):
    """`choices` holds, for each state in the model's order, an index into the labels `actions`.

    For a finite horizon it may have a row for each year. A blank table takes each state's first action.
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
        mdp, self.blank = self.problem.pairs, choices is None
        if self.blank:
            actions, choices = _labelled(self.problem, mdp.first_pair[:-1])
        self.labels, self.choices = list(actions), np.asarray(choices)
        self.stationary = self.choices.ndim == 1
        if self.choices.shape[-1] != mdp.n_states or states not in (None, _states_digest(self.problem)):
            raise PolicySearchError(
                f"This table policy was made for other states than those of {problem.name}; give the problem "
                "settings of the run that saved it."
            )
        if not self.stationary and len(self.choices) != problem.objective.horizon:
            raise PolicySearchError(f"This policy has a table for each year; set problem.horizon={len(self.choices)}.")
        known = {problem.actions.label(int(code)): code for code in mdp.action_codes}
        self.codes = np.array([known.get(label, -1) for label in self.labels])[np.atleast_2d(self.choices)]
        for choice, codes in zip(np.atleast_2d(self.choices), self.codes, strict=True):
            if (forbidden := mdp.find(np.arange(mdp.n_states), codes) < 0).any():
                state = int(forbidden.argmax())
                raise PolicySearchError(
                    f"This table policy takes {self.labels[choice[state]]!r} in {self.problem.name_state(state)}, "
                    f"which {problem.name} does not allow; give the limits and action names of the run that saved it."
                )

    @classmethod
    def from_pairs(cls, problem: FiniteProblem, pairs: Array) -> "Table":
        return cls(problem, *_labelled(problem, pairs))

    def act(self, states: Array, step: int = 0) -> Array:
        return self.problem.actions.decode(self.codes[0 if self.stationary else step, self.problem.index(states)])

    def settings(self) -> dict[str, Any]:
        return {"actions": self.labels, "choices": self.choices.tolist(), "states": _states_digest(self.problem)}


def _labelled(problem: FiniteProblem, pairs: Array) -> tuple[list[str], Array]:
    codes, choices = np.unique(problem.pairs.actions[pairs], return_inverse=True)
    return action_labels(problem.actions, codes).tolist(), choices.reshape(pairs.shape)


def _states_digest(problem: FiniteProblem) -> str:
    """A hash of what the states mean, whatever the dynamics between them and the order of categories.

    Saved tables hold it, so how it is made must never change.
    """
    sha = hashlib.sha256()
    for variable, values in zip(problem.variables, problem.observe(problem.list_states()), strict=True):
        codes, names = pd.factorize(variable.display(values)) if variable.categories else (values, ())
        sha.update(f"{variable.name!r}\0{list(names)!r}\0".encode() + codes.astype(np.float32).tobytes() + b"\0")
    return sha.hexdigest()[:16]
