"""Whether an undiscounted process ends, which its graph alone decides."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from policysearch.core.mdp import TabularMDP, first_pairs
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


class EndComponents:
    """A process ends by reaching a *rest*: a set of states in which it can move freely for ever at no
    reward (a maximal end component; de Alfaro 1997). An absorbing state is the simplest."""

    def __init__(self, mdp: TabularMDP) -> None:
        self.mdp = mdp
        incoming = mdp.transitions.astype(bool).tocsc()
        self._incoming = incoming.indptr, incoming.indices, mdp.states

    def approach(self, targets: Array, usable: Array | None = None) -> tuple[Array, Array]:
        """Which states can reach the targets by usable pairs, and for each a pair that may lead nearer."""
        usable = np.ones(len(self.mdp.actions), bool) if usable is None else usable
        return _approach(*self._incoming, targets.copy(), usable)

    def owners(self, pairs: Array) -> Array:
        """Which states own one of these pairs."""
        return np.bincount(self.mdp.states[pairs], minlength=self.mdp.n_states) > 0

    @cached_property
    def ended(self) -> Array:
        """The states after which nothing can be gained or lost."""
        return ~self.approach(self.owners(self.mdp.rewards != 0))[0]

    @cached_property
    def rests(self) -> tuple[Array, Array]:
        """Which pairs can be repeated for ever at no loss, and for each state the number of its rest."""
        mdp, inside = self.mdp, self.mdp.rewards >= 0
        matrix = mdp.transitions
        moves = (np.diff(matrix.indptr) > 1) | (matrix.indices[matrix.indptr[:-1]] != mdp.states)
        while True:
            _drop_dead_ends(*self._incoming, inside, np.bincount(mdp.states[inside & moves], minlength=mdp.n_states))
            rows, owners = matrix[inside], mdp.states[inside]
            starts = rows.indptr[first_pairs(owners, mdp.n_states)]
            graph = csr_array((rows.data, rows.indices, starts), (mdp.n_states, mdp.n_states), copy=True)
            graph.sum_duplicates()
            rest = connected_components(graph, connection="strong")[1]
            leaving = np.flatnonzero(rest[rows.indices] != np.repeat(rest[owners], np.diff(rows.indptr)))
            if not len(leaving):
                return inside, rest
            inside[np.flatnonzero(inside)[np.searchsorted(rows.indptr, leaving, "right") - 1]] = False

    @cached_property
    def endless(self) -> Array:
        """The states that can earn for ever, or that cannot come to rest."""
        idle = self.rests[0]
        return self.owners(idle & (self.mdp.rewards > 0)) | ~self.approach(self.owners(idle))[0]


@kernel
def _approach(first: Array, incoming: Array, owners: Array, reached: Array, usable: Array) -> tuple[Array, Array]:
    pairs, queue = np.full(len(reached), -1), list(np.flatnonzero(reached))
    head = 0
    while head < len(queue):
        for pair in incoming[first[queue[head]] : first[queue[head] + 1]]:
            if usable[pair] and not reached[owners[pair]]:
                reached[owners[pair]], pairs[owners[pair]] = True, pair
                queue.append(owners[pair])
        head += 1
    return reached, pairs


@kernel
def _drop_dead_ends(first: Array, incoming: Array, owners: Array, inside: Array, moves: Array) -> None:
    """Drop the pairs that may lead to a state with no way back. A long chain would otherwise lose only one
    state for each search for components."""
    stack = list(np.flatnonzero(moves == 0))
    while stack:
        state = stack.pop()
        for pair in incoming[first[state] : first[state + 1]]:
            if inside[pair] and owners[pair] != state:
                inside[pair] = False
                moves[owners[pair]] -= 1
                if moves[owners[pair]] == 0:
                    stack.append(owners[pair])
