"""Weights ω, as near to uniform as will do, under which an abstract model prefers given actions."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from policysearch.abstraction.model import Partition
from policysearch.numerics.compute import Array

MARGIN = 0.02  # by which a rival action must lose, as a share of its mean difference from the wanted one
PRESSURES = (1e1, 1e2, 1e3, 1e4, 1e6)


class Persuasion:
    """It minimises KL(ω ‖ uniform) + pressure x Σ max(0, margin + a rival action's advantage)², over log ω."""

    def __init__(self, partition: Partition, wanted: Array, discount: float) -> None:
        """`wanted` is the original's pair for each state."""
        self.partition, self.discount, mdp, pairs = partition, discount, partition.mdp, partition.pairs
        own = csr_array((np.ones(len(pairs)), pairs, np.arange(len(pairs) + 1)), (len(pairs), len(mdp.actions)))
        self.arrivals, self.rewards, self.states = partition.arrivals(own), mdp.rewards[pairs], mdp.states[pairs]
        self.wanted = np.searchsorted(pairs, wanted)
        self.wanted_arrivals = self.arrivals[self.wanted]
        self._keep(np.ones(len(wanted), bool))

    def _keep(self, members: Array) -> None:
        """Give no weight to any other states."""
        self.kept = members
        _, q, differences = self._backup(even := self.weights(np.zeros(len(members))))
        spread = self._mix(even, np.abs(differences))
        self.rivals = spread > 1e-9 * np.abs(q).max()  # the others do just what the wanted action does
        self.scales = np.where(self.rivals, spread, 1)

    def _mix(self, weights: Array, of_pairs: Array) -> Array:
        return np.bincount(self.partition.rows, weights[self.states] * of_pairs)

    def _backup(self, weights: Array) -> tuple[Array, Array, Array]:
        """I - γP of the wanted abstract policy, and by its values each state's Q and each pair's advantage."""
        groups, count = self.partition.groups, len(self.partition)
        mix = csr_array((weights, groups, np.arange(len(groups) + 1)), (len(groups), count)).T
        system = np.eye(count) - self.discount * (mix @ self.wanted_arrivals).toarray()
        q = self.rewards + self.discount * (self.arrivals @ np.linalg.solve(system, mix @ self.rewards[self.wanted]))
        return system, q[self.wanted], q - q[self.wanted][self.states]

    def _excess(self, weights: Array, differences: Array) -> Array:
        return self.rivals * np.maximum(self._mix(weights, differences) / self.scales + MARGIN, 0)

    def resistance(self, weights: Array) -> Array:
        """How far each group is from preferring its wanted action."""
        return np.bincount(self.partition.owners, self._excess(weights, self._backup(weights)[2]))

    def weights(self, logits: Array) -> Array:
        groups, tops = self.partition.groups, np.full(len(self.partition), -np.inf)
        np.maximum.at(tops, groups[self.kept], logits[self.kept])
        raised = self.kept * np.exp(np.clip(logits - tops[groups], -30, 0))
        return raised / np.bincount(groups, raised)[groups]

    def cost(self, logits: Array, pressure: float) -> tuple[float, Array]:
        """With its gradient. The abstract values' share of that comes from one transposed solve."""
        groups, weights = self.partition.groups, self.weights(logits)
        system, q, differences = self._backup(weights)
        excess = self._excess(weights, differences)
        surprise = np.log(np.where(self.kept, weights / self.partition.uniform, 1))
        pull = (2 * pressure * excess / self.scales)[self.partition.rows]
        flow = pull * weights[self.states]
        flow[self.wanted] -= np.bincount(self.states, flow)
        adjoint = np.linalg.solve(system.T, self.discount * (flow @ self.arrivals))
        slope = surprise + np.bincount(self.states, pull * differences) + adjoint[groups] * q
        gradient = weights * (slope - np.bincount(groups, weights * slope)[groups])
        return float(weights @ surprise + pressure * excess @ excess), gradient

    def attempts(self) -> Iterator[Array]:
        """Weights that stray further and further from uniform. The last resort is to tie with the stubborn rivals."""
        stubborn = np.zeros(len(self.rivals), bool)
        for weights in self._descents():
            stubborn |= self._excess(weights, self._backup(weights)[2]) > 0
            yield weights
        if not (members := self._tying(stubborn)).all():
            self._keep(members)
            yield from self._descents()

    def _descents(self) -> Iterator[Array]:
        from scipy.optimize import minimize

        stretch, x = self.partition.uniform**-0.5, np.zeros(len(self.wanted))  # so that large groups move as readily

        def stretched(x: Array, pressure: float) -> tuple[float, Array]:
            cost, gradient = self.cost(x * stretch, pressure)
            return cost, gradient * stretch

        for pressure in PRESSURES:
            x = minimize(stretched, x, (pressure,), "L-BFGS-B", jac=True, options={"maxiter": 80}).x
            yield self.weights(x * stretch)

    def _tying(self, stubborn: Array) -> Array:
        """A tie goes to the first action. So a later one is beaten on the members in which it does just the same."""
        rows, groups, own = self.partition.rows, self.partition.groups, self.wanted[self.states]
        differs = (self.rewards != self.rewards[own]) | (abs(self.arrivals - self.arrivals[own]).sum(axis=1) > 1e-14)
        beatable = stubborn & (np.bincount(rows, ~differs) > 0)
        members = np.bincount(self.states, differs & beatable[rows] & (rows > rows[own])) == 0
        return members | (np.bincount(groups, members) == 0)[groups]
