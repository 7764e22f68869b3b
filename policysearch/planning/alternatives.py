"""How clear each state's best action is: its ties, and the loss from the second best."""

import numpy as np
import pandas as pd

from policysearch.core.problem import KnownProblem
from policysearch.core.spaces import action_labels
from policysearch.numerics.compute import Array
from policysearch.planning.equations import Backup

MOST_NAMED = 5  # of a state's tied actions


def alternatives(problem: KnownProblem, pairs: Array, next_values: Array, error_bound: float) -> dict[str, Array]:
    """Columns for policy.csv. The loss is from taking the other action once, and acting optimally after it.

    Actions are tied where the values' error bound cannot tell them apart.
    """
    mdp = problem.mdp
    backup = Backup.of(mdp, next_values, problem.objective.discount)
    loss = backup.q[pairs][mdp.states] - backup.q
    resolution = 2 * (error_bound + backup.rounding)
    loss[loss <= resolution] = 0
    loss[pairs] = np.inf
    second, alone = mdp.best_pairs(-loss, resolution), np.diff(mdp.first_pair) == 1
    return {
        "tie": loss[second] == 0,
        "tied_with": _list_ties(problem, np.flatnonzero(loss == 0)),
        "second_best": np.where(alone, "", action_labels(problem.actions, mdp.actions[second])),
        "second_best_loss": np.where(alone, np.nan, loss[second]),
    }


def _list_ties(problem: KnownProblem, tied: Array) -> Array:
    mdp, lists = problem.mdp, np.full(problem.mdp.n_states, "", object)
    states, labels = mdp.states[tied], action_labels(problem.actions, mdp.actions[tied])
    place = pd.Series(states).groupby(states).cumcount().to_numpy()
    for i in range(MOST_NAMED + 1):
        lists[states[place == i]] += " | " * (i > 0) + (labels[place == i] if i < MOST_NAMED else "...")
    return lists
