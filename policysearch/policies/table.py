"""An action for each state: what the solvers produce."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError
from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem, Problem, digest, require_listable
from policysearch.core.spaces import action_labels


class Table(Policy):
    """`choices` holds, for each state in the model's order, an index into the labels `actions`."""

    kind = "table"
    problem: KnownProblem

    def __init__(
        self, problem: Problem, actions: Sequence[str], choices: Sequence[int] | Array, states: str | None = None
    ) -> None:
        super().__init__(require_listable(problem))
        mdp = self.problem.mdp
        if len(choices) != mdp.n_states or states not in (None, _states_digest(self.problem)):
            raise PolicySearchError(
                f"This table policy was made for other states than those of {problem.name}; give the problem "
                "settings of the run that saved it."
            )
        self.labels, self.choices = list(actions), np.asarray(choices)
        known = {problem.actions.label(int(code)): code for code in mdp.action_codes}
        self.codes = np.array([known.get(label, -1) for label in self.labels])[self.choices]
        if (forbidden := mdp.find(np.arange(mdp.n_states), self.codes) < 0).any():
            state = int(forbidden.argmax())
            raise PolicySearchError(
                f"This table policy takes {self.labels[self.choices[state]]!r} in state {state}, which "
                f"{problem.name} does not allow; give the limits and action names of the run that saved it."
            )

    @classmethod
    def from_pairs(cls, problem: KnownProblem, pairs: Array) -> "Table":
        codes, choices = np.unique(problem.mdp.actions[pairs], return_inverse=True)
        return cls(problem, action_labels(problem.actions, codes).tolist(), choices)

    def act(self, states: Array, step: int = 0) -> Array:
        return self.problem.actions.decode(self.codes[self.problem.index(states)])

    def settings(self) -> dict[str, Any]:
        return {"actions": self.labels, "choices": self.choices.tolist(), "states": _states_digest(self.problem)}


def _states_digest(problem: KnownProblem) -> str:
    """A hash of what the states mean, whatever the dynamics between them."""
    values = problem.observe(problem.list_states()).astype(np.float32)
    return digest([(v.name, v.categories) for v in problem.variables], values)[:16]
