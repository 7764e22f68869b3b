"""Q-learning in a table, with an entry for each pair of a state and an action that it allows."""

import numpy as np

from policysearch.core.staged import tables_needed
from policysearch.numerics.compute import Array, kernel
from policysearch.policies import Table
from policysearch.simulation.checkpoint import Checkpoint
from policysearch.simulation.value_table import ValueTable, effective_horizon
from policysearch.simulation.vector_env import VectorEnv

LEAST_VISITS = 30  # of both actions, before a saved table's action is given up for another


class TabularQ:
    """A Q-table for a problem whose states are listed, and the actions that follow from it.

    With a finite horizon, each year has a copy of the problem's states and pairs. State s in year t is then the
    table's state s + t × n_states, and likewise for pairs.

    Args:
        policy: the table to start from. Unless it is blank, its actions are kept until there is evidence against them.
        step_horizon: h of the `ValueTable`, or None for the default.
        checkpoint: keeps all that is learned, and restores it if the search is resuming.
    """

    def __init__(self, policy: Table, step_horizon: float | None, checkpoint: Checkpoint) -> None:
        self.problem = policy.problem
        objective = self.problem.objective
        pairs = self.problem.pairs
        self._n_pairs = len(pairs.actions)
        self._actions = self.problem.actions.decode(pairs.actions)  # of each pair
        years = tables_needed(pairs, objective.horizon)
        self._year_stride = pairs.n_states if years == objective.horizon else 0

        year_offsets = self._n_pairs * np.arange(years)[:, None]
        first_pair = np.append(pairs.first_pair[:-1] + year_offsets, self._n_pairs * years)
        step_horizon = step_horizon or effective_horizon(objective.learning_discount, objective.horizon) / 2 + 0.5
        self.table = ValueTable(first_pair, objective.learning_discount, step_horizon)
        checkpoint.keep(self.table, "q", "visits", "best", "td_scale")

        self._saved_pairs: Array | None = None  # the starting policy's pair in each of the table's states
        if not policy.blank:
            states = np.arange(pairs.n_states)
            saved_by_year = np.array([pairs.find(states, codes) for codes in policy.codes])
            self._saved_pairs = (saved_by_year + year_offsets).ravel()

    def step(self, env: VectorEnv, *, boltzmann: bool, exploration: float) -> None:
        """Step `env` once, and learn from its transitions. `exploration` is the temperature if `boltzmann`, else ε."""
        table = self.table
        states = self._table_states(env.states, env.ages)
        uniforms = env.choices().uniform()[0]
        if boltzmann:
            temperature = exploration * table.td_scale
            pairs = _boltzmann(table.first_pair, table.q, table.visits, table.best, states, uniforms, temperature)
        else:
            pairs = _epsilon_greedy(table.first_pair, self._greedy_pairs(states), states, uniforms, exploration)
        experience = env.step(self._actions.take(pairs % self._n_pairs, axis=-1))
        next_states = self._table_states(experience.after, experience.ages + 1)
        table.learn(states, pairs, experience, next_states)

    def greedy_policy(self) -> Table:
        pairs = self._greedy_pairs(slice(None)) % self._n_pairs
        if self._year_stride:
            pairs = pairs.reshape(-1, self._year_stride)
        return Table.from_pairs(self.problem, pairs)

    def _table_states(self, states: Array, ages: Array) -> Array:
        return self.problem.index(states) + self._year_stride * ages

    def _greedy_pairs(self, states: Array | slice) -> Array:
        best = self.table.best[states]
        if self._saved_pairs is None:
            return best
        saved = self._saved_pairs[states]
        visits = np.minimum(self.table.visits[best], self.table.visits[saved])
        return np.where(visits < LEAST_VISITS, saved, best)


@kernel
def _epsilon_greedy(first_pair: Array, greedy: Array, states: Array, uniforms: Array, epsilon: float) -> Array:
    """For each episode its `greedy` pair, or with chance ε any of its state's pairs."""
    pairs = greedy.astype(np.int64)
    for e in range(len(states)):
        if uniforms[e] < epsilon:
            first = first_pair[states[e]]
            count = first_pair[states[e] + 1] - first
            pairs[e] = first + int(uniforms[e] / epsilon * count)  # given u < ε, u / ε is uniform again
    return pairs


@kernel
def _boltzmann(
    first_pair: Array, q: Array, visits: Array, best: Array, states: Array, uniforms: Array, temperature: float
) -> Array:
    """For each episode a pair with chance ∝ exp(Q / temperature). One that is untried is as likely as the best."""
    pairs = np.empty(len(states), np.int64)
    cumulative = np.empty(64)
    for e in range(len(states)):
        first = first_pair[states[e]]
        end = first_pair[states[e] + 1]
        if end - first > len(cumulative):
            cumulative = np.empty(2 * (end - first))
        best_q = q[best[states[e]]]
        total = 0.0
        for pair in range(first, end):
            total += np.exp((q[pair] - best_q) / temperature) if visits[pair] and q[pair] < best_q else 1.0
            cumulative[pair - first] = total
        pairs[e] = first + np.searchsorted(cumulative[: end - first], uniforms[e] * total)
    return pairs
