"""A policy's value by TD(0): V(s) += α (r + γ V(s') - V(s))."""

from typing import NamedTuple

import numpy as np

from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, require_listable
from policysearch.core.random import Draws
from policysearch.errors import PolicySearchError, check_count
from policysearch.numerics.compute import Array, parallel_map
from policysearch.planning.evaluation import policy_pairs
from policysearch.simulation.evaluator import step_budget
from policysearch.simulation.monte_carlo import standard_error
from policysearch.simulation.rollouts import batch_size
from policysearch.simulation.value_table import ValueTable, effective_horizon
from policysearch.simulation.vector_env import VectorEnv

REPLICATES = 8  # independent tables
LEAST_VISITS = 100  # to each state on average, in each table
SNAPSHOTS = 50  # of a table in the second half of its run; averaging them takes out much noise
TD_RESTART_CHANCE = 0.5  # short episodes from every state, so that the rare ones are learned too


class Learned(NamedTuple):
    """What TD(0) found.

    Attributes:
        value, standard_error: from the start distribution.
        values: (states,).
        pairs: (states,), the pair that the policy takes in each state.
        steps: of the simulator.
    """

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
    if problem.objective.long_run or problem.risk_event or policy.randomized:
        raise PolicySearchError("td learns no long run, no risk and no policy that draws lots; use method=monte_carlo.")
    pairs = policy_pairs(problem, policy)
    states = problem.list_states()
    n_states = len(pairs)
    budget = step_budget(problem, max_steps)
    check_count(f"max_steps, for td on {n_states:,} states,", budget, REPLICATES * LEAST_VISITS * n_states)
    size = min(batch_size(problem), budget // REPLICATES // LEAST_VISITS)
    ticks = budget // REPLICATES // size
    actions = problem.actions.decode(problem.pairs.actions[pairs])

    def uniform_start(draws: Draws) -> Array:
        indices = (draws.uniform()[0] * n_states).astype(int)
        return states.take(indices, axis=-1)

    def replicate(number: int) -> Array:
        episodes = range(number * size, (number + 1) * size)
        env = VectorEnv(problem, seed, episodes, restart_chance=TD_RESTART_CHANCE, start=uniform_start)
        return _averaged_values(problem, env, actions, ticks)

    tables = np.array(parallel_map(replicate, range(REPLICATES)))  # (replicates, 2, states)
    start_values = tables @ problem.start_distribution()
    sampling_error = standard_error(start_values.mean(axis=1))
    drift = 1.5 * float(np.diff(start_values).mean())  # what is left of a first guess that fades as 1 / visits²
    return Learned(
        value=float(start_values.mean()),
        standard_error=float(np.hypot(sampling_error, drift)),
        values=tables.mean(axis=(0, 1)),
        pairs=pairs,
        steps=REPLICATES * ticks * size,
    )


def _averaged_values(problem: FiniteProblem, env: VectorEnv, actions: Array, ticks: int) -> Array:
    """Run TD(0) for so many ticks, and return V (2, states), averaged over the third quarter and over the fourth.

    Args:
        actions: the policy's, with the states as the last axis.
    """
    n_states = actions.shape[-1]
    discount = problem.objective.discount
    one_pair_each = np.arange(n_states + 1)
    table = ValueTable(one_pair_each, discount, step_horizon=2 * effective_horizon(discount, None))
    snapshot_ticks = np.linspace(ticks // 2, ticks - 1, SNAPSHOTS).astype(int).tolist()
    per_quarter = SNAPSHOTS // 2
    averages = np.zeros((2, n_states))
    for tick in range(ticks):
        states = problem.index(env.states)
        experience = env.step(actions.take(states, axis=-1))
        table.learn(states, pairs=states, experience=experience, next_states=problem.index(experience.after))
        if tick < ticks // 4 and tick % (ticks // 20) == 0:
            table.visits[:] = 0  # large steps at first, to forget the zeros that it began with
        if tick in snapshot_ticks:
            quarter = snapshot_ticks.index(tick) // per_quarter
            averages[quarter] += table.q / per_quarter
    return averages
