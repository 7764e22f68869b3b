"""Whether an undiscounted process ends, which its graph alone decides."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from policysearch.core.mdp import TabularMDP
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array, kernel


class EndlessError(PolicySearchError):
    """The total reward is infinite or undefined."""

    @classmethod
    def of(cls, where: str, remedy: str = "set problem.discount below 1, or set problem.horizon") -> "EndlessError":
        return cls(
            f"With discount 1 and no horizon the rewards must stop, as in an absorbing state with reward 0, but "
            f"{where} they can go on for ever; {remedy}."
        )


class Reachability(NamedTuple):
    """The result of a search backwards from some target states."""

    can_reach: Array  # (states,) whether a target is reached with a probability above 0
    next_pair: Array  # (states,) a pair that may lead nearer; -1 in a target, and where none can be reached


class Components(NamedTuple):
    """The maximal end components among the pairs whose reward is not negative."""

    inside: Array  # (pairs,) whether the pair belongs to one, and so can be repeated for ever at no loss
    labels: Array  # (states,) the number of the state's component; a state in none has a number to itself


class EndComponents:
    """Where an MDP can stay for ever at no loss, and whether it can get there.

    An end component is a set of states and pairs that is strongly connected, and that those pairs never leave
    (de Alfaro 1997). An absorbing state is the simplest. An undiscounted process ends by reaching one whose rewards
    are all 0.
    """

    def __init__(self, mdp: TabularMDP) -> None:
        self.mdp = mdp

    @cached_property
    def _incoming(self) -> tuple[Array, Array]:
        """`starts` and `pairs`, such that those that may lead to state s are pairs[starts[s] : starts[s + 1]]."""
        incoming = self.mdp.transitions.astype(bool).tocsc()
        return incoming.indptr, incoming.indices

    def reachability(self, targets: Array, usable: Array | None = None) -> Reachability:
        """Which states can reach the targets, and how.

        Args:
            targets: a mask (states,).
            usable: a mask (pairs,) of those that may be taken; by default all.
        """
        if usable is None:
            usable = np.ones(len(self.mdp.actions), bool)
        can_reach, next_pair = _search_backwards(*self._incoming, self.mdp.states, targets.copy(), usable)
        return Reachability(can_reach, next_pair)

    def states_with(self, pairs: Array) -> Array:
        """A mask (states,) of those that have one of these pairs, which are a mask or indices."""
        return np.bincount(self.mdp.states[pairs], minlength=self.mdp.n_states) > 0

    @cached_property
    def ended(self) -> Array:
        """A mask of the states after which nothing can be gained or lost."""
        rewarding = self.states_with(self.mdp.rewards != 0)
        return ~self.reachability(rewarding).can_reach

    @cached_property
    def endless(self) -> Array:
        """A mask of the states that can earn for ever, or that cannot reach an end component."""
        inside = self.components.inside
        earns_for_ever = self.states_with(inside & (self.mdp.rewards > 0))
        can_end = self.reachability(self.states_with(inside)).can_reach
        return earns_for_ever | ~can_end

    @cached_property
    def components(self) -> Components:
        """Found by dropping the pairs that may leave their strongly connected component, until none does."""
        mdp = self.mdp
        matrix = mdp.transitions
        inside = mdp.rewards >= 0
        has_several_outcomes = np.diff(matrix.indptr) > 1
        first_outcome = matrix.indices[matrix.indptr[:-1]]
        may_move = has_several_outcomes | (first_outcome != mdp.states)
        while True:
            n_exits = np.bincount(mdp.states[inside & may_move], minlength=mdp.n_states)
            if not n_exits.all():
                _drop_dead_ends(*self._incoming, mdp.states, inside, n_exits)
            labels = _strong_components(mdp, inside)
            if not labels.any() or not _drop_leaving(matrix.indptr, matrix.indices, mdp.states, labels, inside):
                return Components(inside, labels)


def _strong_components(mdp: TabularMDP, usable: Array) -> Array:
    """A label for each state, in the graph with an edge from each usable pair's state to each of its outcomes."""
    starts, successors = _distinct_successors(mdp.first_pair, mdp.transitions.indptr, mdp.transitions.indices, usable)
    weights = np.broadcast_to(1.0, len(successors))
    graph = csr_array((weights, successors, starts), shape=(mdp.n_states, mdp.n_states))
    _, labels = connected_components(graph, connection="strong")
    return labels


@kernel
def _distinct_successors(first_pair: Array, row_starts: Array, outcomes: Array, usable: Array) -> tuple[Array, Array]:
    """The `indptr` and `indices` of that graph. SciPy's search must be given no edge twice."""
    n_states = len(first_pair) - 1
    starts = np.zeros(n_states + 1, np.int32)
    successors = np.empty(len(outcomes) + 1, np.int32)
    last_source = np.full(n_states, -1, np.int32)
    count = 0
    for state in range(n_states):
        for pair in range(first_pair[state], first_pair[state + 1]):
            if usable[pair]:
                for entry in range(row_starts[pair], row_starts[pair + 1]):
                    outcome = outcomes[entry]
                    successors[count] = outcome
                    count += last_source[outcome] != state
                    last_source[outcome] = state
        starts[state + 1] = count
    return starts, successors[:count]


@kernel
def _drop_leaving(row_starts: Array, outcomes: Array, pair_states: Array, labels: Array, inside: Array) -> bool:
    """Drop from `inside` the pairs that may lead to another component, and say whether there were any."""
    has_dropped = False
    for pair in np.flatnonzero(inside):
        for entry in range(row_starts[pair], row_starts[pair + 1]):
            if labels[outcomes[entry]] != labels[pair_states[pair]]:
                inside[pair] = False
                has_dropped = True
                break
    return has_dropped


@kernel
def _search_backwards(
    starts: Array, incoming: Array, pair_states: Array, reached: Array, usable: Array
) -> tuple[Array, Array]:
    """Breadth first, from the states that are `reached` already. That mask is filled in."""
    next_pair = np.full(len(reached), -1)
    queue = list(np.flatnonzero(reached))
    head = 0
    while head < len(queue):
        state = queue[head]
        for pair in incoming[starts[state] : starts[state + 1]]:
            if usable[pair] and not reached[pair_states[pair]]:
                source = pair_states[pair]
                reached[source] = True
                next_pair[source] = pair
                queue.append(source)
        head += 1
    return reached, next_pair


@kernel
def _drop_dead_ends(starts: Array, incoming: Array, pair_states: Array, inside: Array, n_exits: Array) -> None:
    """Drop from `inside` the pairs that may lead to a state with no way back.

    A long chain would otherwise lose only one state for each search for components. `n_exits` counts each state's
    pairs that are inside and may move to another state.
    """
    stack = list(np.flatnonzero(n_exits == 0))
    while stack:
        state = stack.pop()
        for pair in incoming[starts[state] : starts[state + 1]]:
            if inside[pair] and pair_states[pair] != state:
                source = pair_states[pair]
                inside[pair] = False
                n_exits[source] -= 1
                if n_exits[source] == 0:
                    stack.append(source)
