"""The abstract model of a partition: T_K(g, a, g') = Σ_{s in g} ω(s) Σ_{s' in g'} T(s, a, s'), and r_K likewise."""

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack

from policysearch.core.mdp import KnownMDP, TabularMDP, check_size, first_pairs
from policysearch.numerics.compute import Array


class Partition:
    """States in groups numbered from 0. A group allows the actions that all of its members allow."""

    def __init__(self, mdp: KnownMDP, groups: Array) -> None:
        self.mdp, self.groups, self.sizes = mdp, groups, np.bincount(groups)
        codes = mdp.action_codes
        keys = groups[mdp.states].astype(np.int64) * len(codes) + np.searchsorted(codes, mdp.actions)
        common = np.bincount(keys, minlength=len(self) * len(codes)) == self.sizes.repeat(len(codes))
        self.owners, columns = np.divmod(np.flatnonzero(common), len(codes))  # of the abstract pairs
        self.actions, self.first_pair = codes[columns], first_pairs(self.owners, len(self))
        self.pairs = np.flatnonzero(common[keys])  # the original's pairs that are left
        self.rows = (common.cumsum() - 1)[keys[self.pairs]]  # the abstract pair of each

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def has_actions(self) -> bool:
        return bool(np.diff(self.first_pair).all())

    @property
    def uniform(self) -> Array:
        return 1 / self.sizes[self.groups]

    def model(self, weights: Array) -> TabularMDP:
        shape = len(self.actions), len(self.mdp.actions)
        mix = csr_array((weights[self.mdp.states[self.pairs]], (self.rows, self.pairs)), shape)
        return TabularMDP(self.first_pair, self.actions, mix @ self.mdp.rewards, self.arrivals(mix))

    def arrivals(self, mix: csr_array) -> csr_array:
        """For each row, which mixes the original's pairs, the chance of arriving in each group."""
        if isinstance(self.mdp, TabularMDP):
            count = len(self.groups)
            members = csr_array((np.ones(count), self.groups, np.arange(count + 1)), (count, len(self)))
            matrix = mix @ self.mdp.transitions @ members
        else:
            check_size(0, mix.shape[0] * len(self))
            chances = (mix @ self.mdp.expect(1.0 * (self.groups == group)) for group in range(len(self)))
            matrix = hstack([csc_array(column[:, None]) for column in chances]).tocsr()
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix
