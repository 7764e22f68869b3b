"""The abstract model of a partition: T_K(g, a, g') = Σ_{s in g} ω(s) Σ_{s' in g'} T(s, a, s'), and r_K likewise."""

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack

from policysearch.core.mdp import KnownMDP, TabularMDP, check_size, first_pairs
from policysearch.numerics.compute import Array


class Partition:
    """States in groups numbered from 0. A group allows the actions that all of its members allow.

    Attributes:
        groups: (states,) the group of each state.
        sizes: (groups,) how many states each has.
        first_pair, actions: the abstract model's pairs, as in `Pairs`.
        pair_groups: (abstract pairs,) the group of each.
        kept_pairs: the pairs of `mdp` whose action their whole group allows.
        abstract_pairs: (kept pairs,) the abstract pair that each is a part of.
    """

    def __init__(self, mdp: KnownMDP, groups: Array) -> None:
        self.mdp = mdp
        self.groups = groups
        self.sizes = np.bincount(groups)

        # Each pair falls in a cell of a flattened table (groups, actions).
        codes = mdp.action_codes
        cells = groups[mdp.states].astype(np.int64) * len(codes) + np.searchsorted(codes, mdp.actions)
        members_allowing = np.bincount(cells, minlength=len(self) * len(codes))
        all_allow = members_allowing == self.sizes.repeat(len(codes))

        self.pair_groups, columns = np.divmod(np.flatnonzero(all_allow), len(codes))
        self.actions = codes[columns]
        self.first_pair = first_pairs(self.pair_groups, len(self))
        self.kept_pairs = np.flatnonzero(all_allow[cells])
        abstract_pair_of_cell = all_allow.cumsum() - 1
        self.abstract_pairs = abstract_pair_of_cell[cells[self.kept_pairs]]

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def has_actions(self) -> bool:
        """Whether every group allows an action."""
        return bool(np.diff(self.first_pair).all())

    @property
    def uniform(self) -> Array:
        """The weights (states,) that are equal within each group."""
        return 1 / self.sizes[self.groups]

    def model(self, weights: Array) -> TabularMDP:
        """The abstract model for the weights ω (states,), which sum to 1 in each group."""
        pair_weights = weights[self.mdp.states[self.kept_pairs]]
        shape = (len(self.actions), len(self.mdp.actions))
        mixture = csr_array((pair_weights, (self.abstract_pairs, self.kept_pairs)), shape=shape)
        return TabularMDP(
            first_pair=self.first_pair,
            actions=self.actions,
            rewards=mixture @ self.mdp.rewards,
            transitions=self.group_transitions(mixture),
        )

    def group_transitions(self, mixture: csr_array) -> csr_array:
        """The chances (rows, groups) of entering each group, for a matrix (rows, pairs) that mixes the pairs."""
        if isinstance(self.mdp, TabularMDP):
            n_states = len(self.groups)
            shape = (n_states, len(self))
            membership = csr_array((np.ones(n_states), self.groups, np.arange(n_states + 1)), shape=shape)
            matrix = mixture @ self.mdp.transitions @ membership
        else:
            check_size(0, mixture.shape[0] * len(self))
            columns = []
            for group in range(len(self)):
                indicator = (self.groups == group).astype(float)
                chances = mixture @ self.mdp.expect(indicator)
                columns.append(csc_array(chances[:, None]))
            matrix = hstack(columns).tocsr()
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix
