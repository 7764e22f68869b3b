"""The best average reward in any model, also where the gain differs between states (after Ashok et al. 2017).

Every policy ends up in an end component, a closed class of states. So the best gain within each class is found first,
and then the best way into the classes, as a total reward in which to stop in a class pays its gain.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.end_components import EndComponents, EndlessError
from policysearch.core.mdp import MAX_TRANSITIONS, KnownMDP, TabularMDP, first_pairs
from policysearch.core.objective import NEARLY_UNDISCOUNTED
from policysearch.errors import NotConvergedError
from policysearch.numerics.compute import Array
from policysearch.numerics.sparse import take_rows
from policysearch.planning.absorption import AbsorbingEquations
from policysearch.planning.equations import ROUNDING, DiscountedEquations, Equations
from policysearch.planning.gain import LEAST_LEAK, GainEquations
from policysearch.planning.solution import RoundingLimitError, Solution

HASTY_LEAK = 1e-4  # where the matrix can be written out, which is quicker than to work on a model that mixes slowly
Iterate = Callable[[Equations], Solution]  # a solver's loop


def solve_average(mdp: KnownMDP, iterate: Iterate) -> Solution:
    """The optimal gain of each state, as the `values`, and a policy that earns it."""
    if not isinstance(mdp, TabularMDP):
        with suppress(NotConvergedError):  # most models have one gain, which can be shown with no matrix
            has_room = mdp.matrix_size() <= MAX_TRANSITIONS
            return iterate(GainEquations(mdp, least_leak=HASTY_LEAK if has_room else LEAST_LEAK))
    mdp = mdp.tabular()
    graph = EndComponents(mdp.with_rewards(np.zeros(len(mdp.actions))))
    inside, labels = graph.components
    if inside.all() and not labels.any():
        return iterate(GainEquations(mdp))

    limits: list[RoundingLimitError] = []

    def iterate_to_limit(equations: Equations) -> Solution:
        try:
            return iterate(equations)
        except RoundingLimitError as limit:
            limits.append(limit)
            return limit.solution

    solution = _solve_by_classes(mdp, graph, iterate_to_limit)
    if limits and solution.error_bound > limits[0].allowed:
        raise RoundingLimitError(solution, limits[0].allowed)
    return solution


def _solve_by_classes(mdp: TabularMDP, graph: EndComponents, iterate: Iterate) -> Solution:
    inside, labels = graph.components
    is_member = graph.states_with(inside)
    members = np.flatnonzero(is_member)
    members = members[np.argsort(labels[members], kind="stable")]
    closed, origins = _only_classes(mdp, members, inside)
    first_states = np.flatnonzero(np.diff(labels[members], prepend=-1))
    within = iterate(GainEquations(closed, first_states))

    gains = np.full(mdp.n_states, np.median(within.values))
    pairs = mdp.first_pair[:-1].copy()
    pairs[members] = origins[within.pairs]
    spread = float(np.ptp(within.values))
    if spread <= within.error_bound / 4:  # it does not matter which class is reached
        error_bound = within.error_bound
        iterations = within.iterations
    else:
        gains[members] = within.values
        between = _best_way_in(graph, gains, iterate)
        is_left = np.isin(labels, labels[~inside[between.pairs]])
        pairs = np.where(is_left, between.pairs, pairs)
        gains = between.values
        error_bound = (within.error_bound + between.error_bound) / 2  # each is the width of its interval
        iterations = within.iterations + between.iterations
    pairs = _with_good_beginnings(mdp, pairs, gains, ~is_member, iterate)
    return Solution(gains, pairs, error_bound, iterations)


def _only_classes(mdp: TabularMDP, members: Array, inside: Array) -> tuple[TabularMDP, Array]:
    """The MDP of these states, in this order, with the pairs that stay in their class; and which pairs those were."""
    position = np.zeros(mdp.n_states, np.int32)
    position[members] = np.arange(len(members))
    origins = np.flatnonzero(inside)
    origins = origins[np.argsort(position[mdp.states[origins]], kind="stable")]
    rows = take_rows(mdp.transitions, origins)
    matrix = csr_array((rows.data, position[rows.indices], rows.indptr), shape=(len(origins), len(members)))
    first_pair = first_pairs(position[mdp.states[origins]], len(members))
    return TabularMDP(first_pair, mdp.actions[origins], mdp.rewards[origins], matrix), origins


def _best_way_in(graph: EndComponents, gains: Array, iterate: Iterate) -> Solution:
    try:
        return iterate(AbsorbingEquations(graph, stop_rewards=gains))
    except EndlessError:
        raise NotConvergedError(
            "The model takes over 1e12 steps to reach its long run, which is too far off to compute or to matter; use "
            "a discount or a horizon."
        ) from None


def _with_good_beginnings(mdp: TabularMDP, pairs: Array, gains: Array, is_passing: Array, iterate: Iterate) -> Array:
    """In states that every policy leaves for good, many actions may keep the gain. Take the best of them meanwhile."""
    if len(mdp.actions) == mdp.n_states or not is_passing.any():
        return pairs
    next_gains = mdp.expect(gains - gains.min())
    keeps_gain = next_gains >= next_gains[pairs][mdp.states] - ROUNDING * np.ptp(gains)
    is_open = keeps_gain & is_passing[mdp.states]
    is_open[pairs] = True
    choices = np.flatnonzero(is_open)
    narrowed = mdp if is_open.all() else mdp.follow(choices)
    return choices[iterate(DiscountedEquations(narrowed, NEARLY_UNDISCOUNTED)).pairs]
