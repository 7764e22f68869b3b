"""Temporal differences in a table: Q(s, a) += α (r + γ max Q(s', ·) - Q(s, a)).

With only a policy's own action in each state, that is TD(0), and Q is the policy's value.
"""

from typing import NamedTuple

import numpy as np

from policysearch.core.policy import Policy
from policysearch.core.problem import require_listable
from policysearch.core.random import Draws
from policysearch.errors import PolicySearchError, check_count
from policysearch.numerics.compute import Array, kernel, parallel_map
from policysearch.planning.evaluation import policy_pairs
from policysearch.simulation.evaluator import step_budget
from policysearch.simulation.monte_carlo import standard_error
from policysearch.simulation.rollouts import batch_size
from policysearch.simulation.vector_env import Experience, VectorEnv

REPLICATES, LEAST_VISITS = 8, 100
TD_RESTART_CHANCE = 0.5  # short walks from every state, so that the rare ones are learned too


class ValueTable:
    """The n-th visit to a pair has the step size α = h / (h + n - 1), which meets Robbins and Monro's conditions.
    With h below the horizon 1 / (1 - γ), the first guess would fade more slowly than the noise."""

    def __init__(self, first_pair: Array, discount: float, horizon: float) -> None:
        self.first_pair, self.discount, self.horizon = first_pair, discount, horizon
        self.q, self.visits = np.zeros(first_pair[-1]), np.zeros(first_pair[-1], np.int64)
        self.best = first_pair[:-1].copy()  # of each state's pairs that have been tried
        self.noise = 0.0  # the root mean square of the latest temporal differences

    def learn(self, states: Array, pairs: Array, move: Experience, after: Array) -> None:
        table = self.first_pair, self.q, self.visits, self.best
        size = _learn(*table, states, pairs, move.rewards, after, move.terminated, self.discount, self.horizon)
        self.noise += 0.05 * (size - self.noise)


def usual_horizon(discount: float, years: int | None) -> float:
    return min(1 / (1 - discount) if discount < 1 else 100.0, years or np.inf)


class Learned(NamedTuple):
    value: float
    standard_error: float
    values: Array
    pairs: Array
    steps: int


def learn_values(policy: Policy, max_steps: int | None, seed: int) -> Learned:
    """The mean of several independent tables, whose spread and drift give the standard error."""
    problem = require_listable(policy.problem)
    if problem.objective.horizon:
        raise PolicySearchError("td learns one value for each state, not for each year; use method=monte_carlo.")
    pairs, states, discount = policy_pairs(problem, policy), problem.list_states(), problem.objective.discount
    budget, count = step_budget(problem, max_steps), len(pairs)
    check_count(f"max_steps, for td on {count:,} states,", budget, REPLICATES * LEAST_VISITS * count)
    size = min(batch_size(problem), budget // REPLICATES // LEAST_VISITS)
    ticks, actions = budget // REPLICATES // size, problem.actions.decode(problem.pairs.actions[pairs])

    def anywhere(draws: Draws) -> Array:
        return states.take((draws.uniform()[0] * count).astype(int), axis=-1)

    def replicate(number: int) -> Array:
        walkers = VectorEnv(problem, seed, range(number * size, (number + 1) * size), TD_RESTART_CHANCE, anywhere)
        table = ValueTable(np.arange(count + 1), discount, 2 * usual_horizon(discount, None))
        marks = np.linspace(ticks // 2, ticks - 1, 50).astype(int).tolist()  # averaging takes out much noise
        halves = np.zeros((2, count))
        for tick in range(ticks):
            here = problem.index(walkers.states)
            move = walkers.step(actions.take(here, axis=-1))
            table.learn(here, here, move, problem.index(move.after))
            if tick < ticks // 4 and tick % (ticks // 20) == 0:
                table.visits[:] = 0  # large steps at first, to forget the zeros that it began with
            if tick in marks:
                halves[marks.index(tick) // 25] += table.q / 25
        return halves

    tables = np.array(parallel_map(replicate, range(REPLICATES)))
    starts = tables @ problem.start_distribution()
    drift = 1.5 * float(np.diff(starts).mean())  # what is left of a first guess that fades as 1 / visits²
    error = float(np.hypot(standard_error(starts.mean(axis=1)), drift))
    return Learned(float(starts.mean()), error, tables.mean(axis=(0, 1)), pairs, REPLICATES * ticks * size)


@kernel
def _learn(
    first_pair: Array,
    q: Array,
    visits: Array,
    best: Array,
    states: Array,
    pairs: Array,
    rewards: Array,
    after: Array,
    ended: Array,
    discount: float,
    horizon: float,
) -> float:
    squares = 0.0
    for e in range(len(pairs)):
        state, pair = states[e], pairs[e]
        error = rewards[e] + (0.0 if ended[e] else discount * q[best[after[e]]]) - q[pair]
        q[pair] += error * horizon / (horizon + visits[pair])
        visits[pair] += 1
        squares += error * error
        if pair == best[state] and error < 0:
            for other in range(first_pair[state], first_pair[state + 1]):
                if visits[other] and q[other] > q[best[state]]:
                    best[state] = other
        elif q[pair] > q[best[state]] or not visits[best[state]]:
            best[state] = pair
    return np.sqrt(squares / len(pairs))
