"""The state that a model gains where its episodes can end: nothing more happens there."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from policysearch.core.spaces import Variable
from policysearch.formats.labels import Labels
from policysearch.formats.layouts import Entries
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.rewards import outcome_rewards

ENDED = "(ended)"
EPISODE = Variable.categorical("episode", ("running", "ended"))


class StateSpace(NamedTuple):
    """The fields of a `TabularProblem` that have an entry for each state."""

    variables: tuple[Variable, ...]
    values: Array  # (variables, states)
    labels: Labels | None
    start_chances: Array
    terminal: Array | None

    def with_end_state(self) -> "StateSpace":
        """The end is one more category of a lone categorical variable, and otherwise has the variable `episode`."""
        first, *others = self.variables
        count = self.values.shape[1]
        values = np.column_stack([self.values, self.values[:, 0]])
        labels = self.labels and (*self.labels, ENDED)
        if first.categories and not others:
            values[0, -1] = len(first.categories)
            variables = (replace(first, high=first.high + 1, categories=(*first.categories, ENDED)),)
        else:
            values = np.vstack([values, np.arange(count + 1) == count])
            variables = (*self.variables, EPISODE)  # type: ignore[assignment]
            labels = None if first.name == "state" and not others else labels
        terminal = None if self.terminal is None else np.append(self.terminal, 0)
        return StateSpace(variables, values, labels, np.append(self.start_chances, 0), terminal)


def final_states(transitions: Entries) -> Array:
    """Which states have no rows of their own, and are reached only as an episode ends."""
    assert transitions.ends is not None
    possible = transitions.values > 0
    live = np.union1d(transitions.states[possible], transitions.successors[possible & ~transitions.ends])
    return ~np.isin(np.arange(transitions.n_states), live)


def leading_to_end(transitions: Entries, rewards: Array | Entries) -> tuple[Entries, Array | Entries]:
    """The model with one more state, the last, to which the entries that end an episode lead."""
    assert transitions.ends is not None
    end = transitions.n_states
    resting = np.append(np.flatnonzero(final_states(transitions)), end)
    longer = Entries(
        np.append(transitions.states, resting),
        np.append(transitions.actions, np.zeros_like(resting)),
        np.append(np.where(transitions.ends, end, transitions.successors), np.full_like(resting, end)),
        np.append(transitions.values, np.ones(len(resting))),
        end + 1,
        transitions.n_actions,
    )
    if isinstance(rewards, Entries):
        paid = rewards.matrix()[transitions.pairs(), transitions.successors]
        return longer, outcome_rewards(longer, np.append(paid, np.zeros(len(resting))))
    rewards = np.vstack([rewards, rewards[:1]])
    rewards[resting] = 0
    return longer, rewards
