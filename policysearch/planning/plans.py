"""A policy as the pairs that it takes in a known model, and the Markov chain that it makes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from scipy.sparse import csr_array, diags_array

from policysearch.core.mdp import KnownMDP, TabularMDP
from policysearch.numerics.compute import Array
from policysearch.numerics.sparse import take_rows


class Choices(NamedTuple):
    """What a policy does in every state, in one year.

    Attributes:
        pairs: (states,).
        others, chances: (states,), where it randomises: the pair that it takes instead, and how likely that is.
    """

    pairs: Array
    others: Array | None = None
    chances: Array | None = None

    def mean(self, outcome: Callable[[Array], Array]) -> Array:
        """The expectation in each state of what `outcome` gives for the pairs that are taken."""
        if self.others is None or self.chances is None:
            return outcome(self.pairs)
        return (1 - self.chances) * outcome(self.pairs) + self.chances * outcome(self.others)

    def mean_rows(self, rows: Callable[[Array], csr_array]) -> csr_array:
        """The same for a sparse matrix with a row for each state. It holds no zeros."""
        matrix = rows(self.pairs)
        if self.others is not None and self.chances is not None:
            matrix = diags_array(1 - self.chances) @ matrix + diags_array(self.chances) @ rows(self.others)
        matrix = matrix.tocsr()
        matrix.eliminate_zeros()
        return matrix

    def chain(self, mdp: KnownMDP) -> KnownMDP:
        """The MDP in which these choices are the only ones."""
        usual = mdp.follow(self.pairs)
        if self.others is None or self.chances is None:
            return usual
        rewards = self.mean(mdp.rewards.take)
        if isinstance(mdp, TabularMDP) and isinstance(usual, TabularMDP):
            return replace(usual, rewards=rewards, transitions=self.mean_rows(partial(take_rows, mdp.transitions)))
        return _Mixture(usual.first_pair, usual.actions, rewards, usual, mdp.follow(self.others), self.chances)


# The choices of each year of a finite horizon, or one entry that holds for ever. Where the state tells the year, as in
# a `StagedMDP`, one entry covers all years too.
Plan = Sequence[Choices]


@dataclass(eq=False)
class _Mixture(KnownMDP):
    """A chain that steps by one of two others, which have no matrix."""

    usual: KnownMDP
    other: KnownMDP
    chances: Array

    def expect(self, values: Array) -> Array:
        return (1 - self.chances) * self.usual.expect(values) + self.chances * self.other.expect(values)

    def follow(self, pairs: Array) -> KnownMDP:
        return self  # each state has just one pair
