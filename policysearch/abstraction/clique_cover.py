"""Whether k groups, each within ε in Q*, can hold all the states. It is a clique cover, by an integer program."""

import time
from typing import Any

import numpy as np
from scipy import sparse

from policysearch.abstraction.epsilon import first_fit
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.numerics.compute import Array

MOST_CORE_STATES = 3000
MOST_CONFLICTS = 500_000  # constraints that keep two states out of one group
INFEASIBLE = 2  # a status of SciPy's milp


class UndecidedError(Exception):
    """The program ran out of time, or grew too large."""


def clique_cover(solved: SolvedModel, epsilon: float, k: int, deadline: float) -> Array | None:
    """The group of each state, for at most k groups within ε; or None if there are no such groups.

    Only a core of the states goes into the program. The others are fitted around its answer, and some of those that
    do not fit join the core.

    Args:
        deadline: on the clock of `time.monotonic`. After it, `UndecidedError` is raised.
    """
    core = np.empty(0, int)
    placed = np.full(solved.mdp.n_states, -1)
    while True:
        groups = first_fit(solved, epsilon, k, placed)
        misfits = np.flatnonzero(groups < 0)
        if not len(misfits):
            return groups
        n_added = min(len(misfits), max(4, k, len(core) // 4))
        added = misfits[np.linspace(0, len(misfits) - 1, n_added).astype(int)]
        if not len(core):
            _, core = np.unique(groups, return_index=True)  # the first member of each group
        core = np.union1d(core, added)
        if len(core) > MOST_CORE_STATES:
            raise UndecidedError
        core_groups = _cover_core(solved.q_table[core], solved.allowed[core], epsilon, k, deadline)
        if core_groups is None:
            return None
        placed[core] = core_groups


def _cover_core(q: Array, allowed: Array, epsilon: float, k: int, deadline: float) -> Array | None:
    """The same for a few states, whose `q` and `allowed` are (states, actions)."""
    from scipy.optimize import Bounds, milp
    from scipy.spatial.distance import cdist

    apart = cdist(q, q, "chebyshev") > epsilon
    anchors = _mutually_apart(apart)
    if len(anchors) > k:
        return None
    # Giving each anchor a group of its own breaks the symmetry between the groups.
    may_join = np.ones((len(q), k), bool)
    may_join[:, : len(anchors)] = ~apart[:, anchors]
    may_join[anchors] = np.eye(len(anchors), k, dtype=bool)

    constraints = _constraints(apart, may_join, allowed)
    n_variables = constraints.A.shape[1]
    upper_bounds = np.ones(n_variables)
    upper_bounds[: may_join.size] = may_join.ravel()

    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise UndecidedError
    result = milp(
        c=np.zeros(n_variables),  # any feasible point will do
        integrality=1,
        bounds=Bounds(0, upper_bounds),
        constraints=constraints,
        options={"time_limit": seconds},
    )
    if result.x is not None:
        return result.x[: may_join.size].reshape(may_join.shape).argmax(axis=1)
    if result.status == INFEASIBLE:
        return None
    raise UndecidedError


def _constraints(apart: Array, may_join: Array, allowed: Array) -> Any:
    """A `LinearConstraint` on binary variables: x[i, g] puts state i in group g, and y[a, g] gives group g action a.

        Σ_g x[i, g] = 1                           each state is in one group
        x[i, g] + x[j, g] ≤ 1                     for states i and j that are apart
        0 ≤ Σ_a allowed[i, a] y[a, g] - x[i, g]   each member allows its group's action
        Σ_a y[a, g] ≤ 1

    The y and their constraints are left out where some action is allowed in every state.
    """
    from scipy.optimize import LinearConstraint

    n_states, k = may_join.shape
    one_group = sparse.kron(sparse.eye(n_states), np.ones((1, k)))
    conflicts = _conflicts(apart, may_join)
    if allowed.all(axis=0).any():
        blocks = [[one_group], [conflicts]]
    else:
        allows_action = sparse.kron(sparse.csr_array(allowed.astype(float)), sparse.eye(k))
        one_action = sparse.kron(np.ones((1, allowed.shape[1])), sparse.eye(k))
        blocks = [
            [one_group, None],
            [conflicts, None],
            [-sparse.eye(n_states * k), allows_action],
            [None, one_action],
        ]
    matrix = sparse.block_array(blocks, format="csr")
    lower = np.zeros(matrix.shape[0])
    lower[:n_states] = 1
    return LinearConstraint(matrix, lb=lower, ub=np.ones(matrix.shape[0]))


def _conflicts(apart: Array, may_join: Array) -> sparse.csr_array:
    """A row x[i, g] + x[j, g] for every two states that are apart and may both join a group."""
    variable_of = np.arange(may_join.size).reshape(may_join.shape)
    columns = []
    n_rows = 0
    for group in range(may_join.shape[1]):
        members = np.flatnonzero(may_join[:, group])
        members_apart = np.triu(apart[np.ix_(members, members)])
        conflicting = members[np.argwhere(members_apart)]  # (conflicts, 2) states
        columns.append(variable_of[conflicting, group])
        n_rows += len(conflicting)
        if n_rows > MOST_CONFLICTS:
            raise UndecidedError
    starts = 2 * np.arange(n_rows + 1)
    return sparse.csr_array((np.ones(2 * n_rows), np.concatenate(columns).ravel(), starts), (n_rows, may_join.size))


def _mutually_apart(apart: Array) -> list[int]:
    """Many states of which no two can share a group, chosen greedily."""
    chosen = []
    candidates = np.ones(len(apart), bool)
    degrees = apart.sum(axis=1)  # how many candidates each state is apart from
    while candidates.any():
        state = int(np.where(candidates, degrees, -1).argmax())
        chosen.append(state)
        degrees -= apart[candidates & ~apart[state]].sum(axis=0)
        candidates &= apart[state]
    return chosen
