"""The absorbing state that a model gains where its episodes can end. It stays there, with no reward."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from policysearch.core.variables import ENDED, Variable
from policysearch.formats.entries import Entries
from policysearch.formats.labels import Labels
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.rewards import outcome_rewards

EPISODE = Variable.categorical("episode", ("running", "ended"))


class StateSpace(NamedTuple):
    """The fields of a `TabularProblem` that have an entry for each state."""

    variables: tuple[Variable, ...]
    values: Array  # (variables, states)
    labels: Labels | None
    start_chances: Array
    terminal: Array | None
    measures: dict[str, Array]  # (states,) or (states, actions)

    def with_end_state(self) -> "StateSpace":
        """The space with one more state, the last, in which episodes have ended.

        The end is one more category of a lone categorical variable. Any other model gains the variable `episode`.
        """
        first = self.variables[0]
        is_lone = len(self.variables) == 1
        n_states = self.values.shape[1]
        values = np.column_stack([self.values, self.values[:, 0]])  # the end borrows the first state's values
        labels = (*self.labels, ENDED) if self.labels else self.labels
        variables: tuple[Variable, ...]
        if is_lone and first.categories:
            values[0, -1] = len(first.categories)
            variables = (replace(first, high=first.high + 1, categories=(*first.categories, ENDED)),)
        else:
            has_ended = np.arange(n_states + 1) == n_states
            values = np.vstack([values, has_ended])
            variables = (*self.variables, EPISODE)
            if is_lone and first.name == "state":
                labels = None
        return StateSpace(
            variables=variables,
            values=values,
            labels=labels,
            start_chances=np.append(self.start_chances, 0),
            terminal=None if self.terminal is None else np.append(self.terminal, 0),
            measures={name: _with_end_row(table) for name, table in self.measures.items()},
        )


def _with_end_row(measure: Array) -> Array:
    """After the end nothing is done, and what the state has become is unknown."""
    return np.append(measure, np.nan) if measure.ndim == 1 else np.vstack([measure, np.zeros(measure.shape[1])])


def final_states(transitions: Entries) -> Array:
    """A mask (states,) of those that have no rows of their own, and are reached only as an episode ends."""
    assert transitions.ends is not None
    possible = transitions.values > 0
    left = transitions.states[possible]
    reached_in_mid_episode = transitions.successors[possible & ~transitions.ends]
    return ~np.isin(np.arange(transitions.n_states), np.union1d(left, reached_in_mid_episode))


def leading_to_end(transitions: Entries, rewards: Array | Entries) -> tuple[Entries, Array | Entries]:
    """The transitions and rewards with one more state, the last, to which the entries that end an episode lead.

    Every state needs an action, so the end and the `final_states` get action 0, which leads to the end and pays 0.
    """
    assert transitions.ends is not None
    end = transitions.n_states
    finished = np.append(np.flatnonzero(final_states(transitions)), end)
    successors = np.where(transitions.ends, end, transitions.successors)
    extended = Entries(
        states=np.append(transitions.states, finished),
        actions=np.append(transitions.actions, np.zeros_like(finished)),
        successors=np.append(successors, np.full_like(finished, end)),
        values=np.append(transitions.values, np.ones(len(finished))),
        n_states=end + 1,
        n_actions=transitions.n_actions,
    )
    if isinstance(rewards, Entries):
        entry_rewards = rewards.matrix()[transitions.pairs(), transitions.successors]
        entry_rewards = np.append(entry_rewards, np.zeros(len(finished)))
        return extended, outcome_rewards(extended, entry_rewards)
    rewards = np.vstack([rewards, np.zeros_like(rewards[:1])])
    rewards[finished] = 0
    return extended, rewards
