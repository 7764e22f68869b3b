"""What hangs on the states that field records reach but never leave.

Nothing is known of their worth. The model takes the worst case for them, and here that is compared with the best.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from policysearch.estimation.model import EmpiricalModel, solve_problem
from policysearch.numerics.compute import Array
from policysearch.planning.solution import Solution


class BestCase(NamedTuple):
    """What would change if those states paid the best reward seen, for ever."""

    advice_changes: Array  # (states,)
    gain: float  # in the optimum
    state: int  # the one of them that the changed advice is likeliest to enter


def best_case(empirical: EmpiricalModel, solution: Solution) -> BestCase:
    problem = empirical.problem
    mdp = empirical.mdp
    if not empirical.placeholders.any():
        return BestCase(advice_changes=np.zeros(mdp.n_states, bool), gain=0.0, state=0)

    best_reward = max(0, empirical.reward_range()[1])
    optimistic = replace(mdp, rewards=np.where(empirical.placeholders, best_reward, mdp.rewards))
    better = solve_problem(replace(problem, model=optimistic))
    q = optimistic.q_values(better.values, problem.objective.discount)
    advice_changes = q[solution.pairs] < q[better.pairs] - 4 * better.error_bound

    never_left = mdp.states[empirical.placeholders]
    entry_chances = mdp.transitions[better.pairs[advice_changes]].sum(axis=0)
    return BestCase(
        advice_changes=advice_changes,
        gain=float(problem.start_chances @ (better.values - solution.values)),
        state=int(never_left[entry_chances[never_left].argmax()]),
    )
