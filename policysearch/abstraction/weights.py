"""Weights ω, as near to uniform as will do, under which an abstract model prefers given actions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from policysearch.abstraction.model import Partition
from policysearch.numerics.compute import Array

MARGIN = 0.02  # by which a rival action must lose, as a share of its mean difference from the target action
PENALTIES = (1e1, 1e2, 1e3, 1e4, 1e6)


class Evaluation(NamedTuple):
    """The target policy in the abstract model, and each state's Q by that model's values."""

    system: Array  # (groups, groups) I - γP
    target_q: Array  # (states,) of the target action
    advantages: Array  # (pairs,) Q less that of the state's target action


class WeightOptimizer:
    """A penalty method: it minimises KL(ω ‖ uniform) + penalty x Σ max(0, margin + a rival's advantage)².

    The sum is over the abstract pairs, and a *rival* is one that differs from its group's target action. ω is a
    softmax of logits within each group. Here, "pairs" are the partition's `kept_pairs`.

    Args:
        target: (states,) the pair that each state should take in the original, with one action to a group.
    """

    def __init__(self, partition: Partition, target: Array, discount: float) -> None:
        mdp = partition.mdp
        pairs = partition.kept_pairs
        shape = (len(pairs), len(mdp.actions))
        selection = csr_array((np.ones(len(pairs)), pairs, np.arange(len(pairs) + 1)), shape=shape)
        self.partition = partition
        self.discount = discount
        self.transitions = partition.group_transitions(selection)  # (pairs, groups)
        self.rewards = mdp.rewards[pairs]
        self.states = mdp.states[pairs]
        self.target = np.searchsorted(pairs, target)
        self.target_transitions = self.transitions[self.target]
        self._restrict_to(np.ones(len(target), bool))

    def candidates(self) -> Iterator[Array]:
        """Weights that stray further and further from uniform. The last resort is to tie with the unbeaten rivals."""
        unbeaten = np.zeros(len(self.is_rival), bool)
        for weights in self._minimise():
            unbeaten |= self._violations(weights, self._evaluate(weights).advantages) > 0
            yield weights
        support = self._support_that_ties(unbeaten)
        if not support.all():
            self._restrict_to(support)
            yield from self._minimise()

    def weights(self, logits: Array) -> Array:
        """The softmax within each group, over the states in the support."""
        groups = self.partition.groups
        largest = np.full(len(self.partition), -np.inf)
        np.maximum.at(largest, groups[self.support], logits[self.support])
        exponentials = self.support * np.exp(np.clip(logits - largest[groups], -30, 0))
        return exponentials / np.bincount(groups, weights=exponentials)[groups]

    def group_violations(self, weights: Array) -> Array:
        """How far each group is from preferring its target action."""
        violations = self._violations(weights, self._evaluate(weights).advantages)
        return np.bincount(self.partition.pair_groups, weights=violations)

    def cost(self, logits: Array, penalty: float) -> tuple[float, Array]:
        """The objective, and its gradient (states,) in the logits."""
        groups = self.partition.groups
        weights = self.weights(logits)
        system, target_q, advantages = self._evaluate(weights)
        violations = self._violations(weights, advantages)
        log_ratio = np.log(np.where(self.support, weights / self.partition.uniform, 1))
        cost = float(weights @ log_ratio + penalty * violations @ violations)

        # Backwards, d_x is the cost's derivative in x. The abstract values' share takes one transposed solve.
        d_mean_advantage = (2 * penalty * violations / self.scales)[self.partition.abstract_pairs]
        d_q = d_mean_advantage * weights[self.states]
        d_q[self.target] -= np.bincount(self.states, weights=d_q)
        adjoint = np.linalg.solve(system.T, self.discount * (d_q @ self.transitions))
        through_means = np.bincount(self.states, weights=d_mean_advantage * advantages)
        through_values = adjoint[groups] * target_q
        d_weights = log_ratio + through_means + through_values
        d_logits = weights * (d_weights - np.bincount(groups, weights=weights * d_weights)[groups])
        return cost, d_logits

    def _restrict_to(self, support: Array) -> None:
        """Give weight only to these states, a mask, and find the rivals and their scales among them."""
        self.support = support
        even_weights = self.weights(np.zeros(len(support)))
        evaluation = self._evaluate(even_weights)
        spread = self._group_means(even_weights, np.abs(evaluation.advantages))
        self.is_rival = spread > 1e-9 * np.abs(evaluation.target_q).max()  # the others do just what the target does
        self.scales = np.where(self.is_rival, spread, 1)

    def _group_means(self, weights: Array, of_pairs: Array) -> Array:
        """For each abstract pair, the weighted mean over the pairs that make it up."""
        return np.bincount(self.partition.abstract_pairs, weights=weights[self.states] * of_pairs)

    def _evaluate(self, weights: Array) -> Evaluation:
        groups = self.partition.groups
        n_groups = len(self.partition)
        mixture = csr_array((weights, groups, np.arange(len(groups) + 1)), shape=(len(groups), n_groups)).T
        system = np.eye(n_groups) - self.discount * (mixture @ self.target_transitions).toarray()
        abstract_values = np.linalg.solve(system, mixture @ self.rewards[self.target])
        q = self.rewards + self.discount * (self.transitions @ abstract_values)
        target_q = q[self.target]
        return Evaluation(system, target_q, q - target_q[self.states])

    def _violations(self, weights: Array, advantages: Array) -> Array:
        """For each abstract pair, how far it is from losing to the target action by the margin."""
        scaled_advantages = self._group_means(weights, advantages) / self.scales
        return self.is_rival * np.maximum(scaled_advantages + MARGIN, 0)

    def _minimise(self) -> Iterator[Array]:
        """The weights for each penalty in turn, each search starting where the last ended."""
        from scipy.optimize import minimize

        stretch = self.partition.uniform**-0.5  # so that large groups move as readily as small ones

        def stretched_cost(x: Array, penalty: float) -> tuple[float, Array]:
            cost, gradient = self.cost(x * stretch, penalty)
            return cost, gradient * stretch

        x = np.zeros(len(self.target))
        for penalty in PENALTIES:
            x = minimize(stretched_cost, x, args=(penalty,), method="L-BFGS-B", jac=True, options={"maxiter": 80}).x
            yield self.weights(x * stretch)

    def _support_that_ties(self, unbeaten: Array) -> Array:
        """A mask of the states in which the unbeaten rivals do just what the target action does.

        A tie goes to the first action. So a rival that comes after the target loses if only those states have weight.
        A group that would be left empty keeps all its states.
        """
        groups = self.partition.groups
        abstract_pairs = self.partition.abstract_pairs
        own_target = self.target[self.states]
        other_reward = self.rewards != self.rewards[own_target]
        other_outcomes = abs(self.transitions - self.transitions[own_target]).sum(axis=1) > 1e-14
        differs = other_reward | other_outcomes

        can_tie = unbeaten & (np.bincount(abstract_pairs, weights=~differs) > 0)
        comes_later = abstract_pairs > abstract_pairs[own_target]
        breaks_tie = differs & can_tie[abstract_pairs] & comes_later
        support = np.bincount(self.states, weights=breaks_tie) == 0
        is_empty = np.bincount(groups, weights=support) == 0
        return support | is_empty[groups]
