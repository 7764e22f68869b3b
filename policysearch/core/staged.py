"""A known MDP whose states say which year it is, so that backward induction need visit each state only once."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from policysearch.core.mdp import Pairs, TabularMDP
from policysearch.numerics.compute import Array


@dataclass(eq=False)
class StagedMDP(TabularMDP):
    """With n states in a year, state s of year t (from 0) has the number t n + s, and leads only to year t + 1.

    The last year's rows are empty, since nothing follows, and its rewards include what the end is worth.
    """

    n_years: int

    @property
    def states_per_year(self) -> int:
        return self.n_states // self.n_years

    @property
    def first_pairs_of_years(self) -> Array:
        return self.first_pair[: -1 : self.states_per_year]

    def follow(self, pairs: Array) -> "StagedMDP":
        chain = super().follow(pairs)
        return StagedMDP(chain.first_pair, chain.actions, chain.rewards, chain.transitions, self.n_years)

    def in_year(self, year: int) -> TabularMDP:
        """One year on its own. Its states, next states and pairs are all numbered from 0."""
        size = self.states_per_year
        first_pair = self.first_pair[year * size : (year + 1) * size + 1]
        pairs = slice(first_pair[0], first_pair[-1])
        rows = self.transitions[pairs]
        matrix = csr_array((rows.data, rows.indices % size, rows.indptr), shape=(rows.shape[0], size))
        return TabularMDP(first_pair - first_pair[0], self.actions[pairs], self.rewards[pairs], matrix)


def tables_needed(pairs: Pairs, horizon: int | None) -> int:
    """How many tables of actions an optimal policy has: one for each year, unless the state tells the year."""
    return 1 if horizon is None or isinstance(pairs, StagedMDP) else horizon
