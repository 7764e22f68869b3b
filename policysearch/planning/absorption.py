"""The Bellman equations of the total reward until absorption."""

import math

import numpy as np
from scipy.sparse import csr_array, vstack

from policysearch.core.end_components import EndComponents, EndlessError
from policysearch.core.mdp import TabularMDP, first_pairs
from policysearch.numerics.compute import Array
from policysearch.planning.equations import Backup, Enclosure, Equations
from policysearch.planning.linear_systems import solve_linear

SCOUTING_STEPS = 50
MOST_DETOURS = 100
LONGEST = 1e12  # expected steps; beyond that, rounding leaves nothing of the values


class AbsorbingEquations(Equations):
    """Undiscounted, V = TV has many solutions wherever the process can stand still for free.

    So each rest is merged into its first state, which gets all the ways out and a pair that stops: an empty
    row. The other members just move to it. In that model every policy that never stops loses without end,
    and the solution is unique (Bertsekas and Tsitsiklis 1991).
    """

    discount = 1.0
    mdp: TabularMDP

    def __init__(self, endings: EndComponents) -> None:
        if endings.endless.any():
            raise EndlessError.of(f"from state {endings.endless.argmax()} (counting from 0)")
        model, (idle, rest) = endings.mdp, endings.rests
        head = np.unique(rest, return_index=True)[1][rest]
        resting, kept = np.flatnonzero(endings.owners(idle)), np.flatnonzero(~idle)
        members = np.flatnonzero(head[resting] != resting)
        added = csr_array((np.ones(len(members)), (members, head[resting[members]])), (len(resting), model.n_states))
        # Stopping comes last, and so loses ties. Otherwise a chain would be improved by one state an iteration.
        owners = np.concatenate([head[model.states[kept]], resting])
        order = np.argsort(owners, kind="stable")
        self.origins = np.concatenate([kept, np.full(len(resting), -1)])[order]  # each pair's in the model, or -1
        rewards = np.where(self.origins < 0, 0, model.rewards[self.origins])
        matrix = vstack([model.transitions[kept], added], format="csr")[order]
        self.mdp = TabularMDP(first_pairs(owners, model.n_states), self.origins, rewards, matrix)
        self.original, self.merged = endings, EndComponents(self.mdp)
        self.stops = np.diff(matrix.indptr) == 0
        self.steps = 1.0  # the longest expected time to stop that has been seen

    def _stopping(self, pairs: Array) -> Array:
        """The states from which this policy may stop."""
        usable = np.zeros(len(self.stops), bool)
        usable[pairs] = True
        return self.merged.approach(self.stops[pairs], usable)[0]

    def policy_start(self) -> Array:
        """The values of a policy that surely stops, and not by some very unlikely path."""
        if not self.mdp.state_maxima(self.mdp.rewards).any():
            return np.zeros(self.mdp.n_states)  # V* is 0, which no iteration would reach to a relative tolerance
        chance = np.zeros(self.mdp.n_states)
        for _ in range(SCOUTING_STEPS):
            q = np.where(self.stops, 1, 0.9 * self.mdp.expect(chance))
            chance = self.mdp.state_maxima(q)
        pairs = self.mdp.best_pairs(q)
        detours = self.merged.approach(self._stopping(pairs))[1]
        pairs = np.where(detours < 0, pairs, detours)
        return self.correction(pairs, self.mdp.rewards[pairs])

    def correction(self, pairs: Array, residual: Array) -> Array:
        if not (stopping := self._stopping(pairs)).all():  # it is no worse than one that stops, so it loses nothing
            raise EndlessError.of(f"from state {stopping.argmin()} (counting from 0)")
        change = solve_linear(self.mdp.follow(pairs), 1, residual)
        if not np.abs(change).max() <= LONGEST * np.abs(residual).max():
            raise EndlessError.of(f"with the end over {LONGEST:.0e} steps away on average, in practice")
        return change

    def enclose(self, backup: Backup, tolerance: float) -> Enclosure:
        """Let e be the largest |TV - V|, and w the expected steps to stop under the slowest policy that is
        nearly greedy. Then U = V + 2ew has TU ≤ U, which is checked pair by pair, so V* ≤ U. And V - 2ew is
        at most the value of the greedy policy."""
        values, rounding = backup.values, backup.rounding
        error = float(np.abs(backup.improved - values).max()) + 2 * rounding

        def enclosure(steps: float) -> Enclosure:
            return Enclosure(values, 4 * error * steps, 8 * rounding * steps)

        hoped = enclosure(self.steps)
        if hoped.bound <= max(hoped.allowed(tolerance), 2 * hoped.floor):
            advantage, pairs = backup.q - values[self.mdp.states] + rounding, self.greedy(backup)
            for _ in range(MOST_DETOURS):
                if not self._stopping(pairs).all():
                    break
                steps = solve_linear(self.mdp.follow(pairs), 1, np.ones(len(values)))
                progress = steps[self.mdp.states] - self.mdp.expect(steps)
                excess = advantage - 2 * error * progress
                if excess.max() <= 0 and progress[pairs].min() > 0.5:
                    self.steps = float(steps.max())
                    found = enclosure(self.steps)
                    return found._replace(values=np.where(np.abs(values) <= 2 * error * steps, 0, values))
                pairs = np.where(self.mdp.state_maxima(excess) > 0, self.mdp.best_pairs(excess), pairs)
        return Enclosure(values, math.inf, 0)

    def original_pairs(self, pairs: Array) -> Array:
        """Within a rest, states move toward the one that leaves it, or stay there if none does."""
        model, idle, leaving = self.original.mdp, self.original.rests[0], self.origins[pairs]
        leaving = leaving[leaving >= 0]
        toward = self.original.approach(self.original.owners(leaving), idle)[1]
        chosen = np.where(toward < 0, model.best_pairs(idle.astype(float)), toward)
        chosen[model.states[leaving]] = leaving
        return chosen
