"""How clear each state's best action is: its ties, and the loss from the second best."""

import numpy as np
import pandas as pd

from policysearch.core.actions import action_labels
from policysearch.core.problem import KnownProblem
from policysearch.numerics.compute import Array
from policysearch.planning.equations import Backup

MOST_NAMED = 5  # of a state's tied actions


def alternatives(problem: KnownProblem, pairs: Array, next_values: Array, error_bound: float) -> dict[str, Array]:
    """The columns `tie`, `tied_with`, `second_best` and `second_best_loss` for policy.csv.

    An action's loss is from taking it once, and acting optimally after it: Q*(s, best) - Q*(s, a).

    Args:
        pairs: (states,) the optimal policy.
        next_values: (states,) the optimal values one step later.
        error_bound: of those values. Actions that it cannot tell apart are tied.
    """
    mdp = problem.mdp
    backup = Backup.of(mdp, next_values, problem.objective.discount)
    loss = backup.q[pairs][mdp.states] - backup.q
    resolution = 2 * (error_bound + backup.rounding)
    loss[loss <= resolution] = 0
    loss[pairs] = np.inf  # an action is no alternative to itself
    second = mdp.best_pairs(-loss, resolution)
    has_no_choice = np.diff(mdp.first_pair) == 1
    return {
        "tie": loss[second] == 0,
        "tied_with": _list_ties(problem, np.flatnonzero(loss == 0)),
        "second_best": np.where(has_no_choice, "", action_labels(problem.actions, mdp.actions[second])),
        "second_best_loss": np.where(has_no_choice, np.nan, loss[second]),
    }


def _list_ties(problem: KnownProblem, tied: Array) -> Array:
    """For each state, the actions of its tied pairs as text, such as "burn | thin"."""
    mdp = problem.mdp
    states = mdp.states[tied]
    labels = action_labels(problem.actions, mdp.actions[tied])
    place_in_state = pd.Series(states).groupby(states).cumcount().to_numpy()
    lists = np.full(mdp.n_states, "", object)
    for place in range(MOST_NAMED):
        separator = " | " if place else ""
        at_place = place_in_state == place
        lists[states[at_place]] += separator + labels[at_place]
    lists[states[place_in_state == MOST_NAMED]] += " | ..."
    return lists
