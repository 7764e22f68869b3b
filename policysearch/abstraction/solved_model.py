"""The solved model that is to be reduced, and what a policy loses in it."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from policysearch.core.mdp import check_size
from policysearch.core.problem import KnownProblem
from policysearch.core.random import Draws, Stream
from policysearch.numerics.compute import Array
from policysearch.planning.auto import AutoSolver
from policysearch.planning.equations import ROUNDING
from policysearch.planning.solution import Solution
from policysearch.planning.solver import best_possible

N_ROLLOUTS = 2048  # that estimate how often each state is visited
LONGEST_ROLLOUT = 100


class SolvedModel:
    """A discounted problem with its optimum.

    Attributes:
        states: all of them, as the problem lists them.
        q: (pairs,) Q*.
        loss: (pairs,) V*(s) - Q*(s, a), the loss from taking a pair once. It is 0 up to `resolution`.
        resolution: the least difference in Q* that the optimum's error could not explain.
        best: (states,) each state's optimal pair; of tied ones, the first.
    """

    def __init__(self, problem: KnownProblem, optimum: Solution) -> None:
        self.problem = problem
        self.mdp = problem.mdp
        self.optimum = optimum
        self.discount = problem.objective.discount
        self.states = problem.list_states()
        self.q = self.mdp.q_values(optimum.values, self.discount)
        self.resolution = 2 * (optimum.error_bound + ROUNDING * float(np.abs(self.q).max()))
        self.loss = self.mdp.state_maxima(self.q)[self.mdp.states] - self.q
        self.loss[self.loss <= self.resolution] = 0
        self.best = self.mdp.best_pairs(-self.loss)

    @cached_property
    def columns(self) -> Array:
        """Each pair's place in `mdp.action_codes`."""
        return np.searchsorted(self.mdp.action_codes, self.mdp.actions)

    def table(self, of_pairs: Array, forbidden: float = 0) -> Array:
        """An array (pairs,) laid out as (states, actions), with `forbidden` where there is no pair."""
        shape = (self.mdp.n_states, len(self.mdp.action_codes))
        check_size(shape[0] * shape[1], 0)
        table = np.full(shape, forbidden, of_pairs.dtype)
        table[self.mdp.states, self.columns] = of_pairs
        return table

    @cached_property
    def allowed(self) -> Array:
        """A mask (states, actions)."""
        return self.table(np.ones(len(self.q), bool))

    @cached_property
    def q_table(self) -> Array:
        """Q*, with 0 for a forbidden action. Where an allowed one would not be above that, all are shifted up."""
        least = self.q.min()
        needs_shift = least < 0 or (least == 0 and not self.allowed.all())
        if not needs_shift:
            return self.table(self.q)
        margin = 1e-9 * (np.ptp(self.q) or 1)
        return self.table(self.q - least + margin)

    def least_loss(self, pairs: Array) -> tuple[Array, Array]:
        """The best policy that takes only these pairs, and its shortfall V* - V. Both are arrays (states,).

        With the pairs' losses as costs, a policy's expected cost is its shortfall. That keeps the digits which
        subtracting V from V* would lose.
        """
        restricted = replace(self.mdp.follow(pairs), rewards=-self.loss[pairs])
        is_lossless = not restricted.state_maxima(restricted.rewards).any()
        if is_lossless:
            return pairs[restricted.best_pairs(restricted.rewards)], np.zeros(self.mdp.n_states)
        solution = best_possible(AutoSolver(), restricted, self.problem.objective)
        return pairs[solution.pairs], np.maximum(-solution.values, 0)

    def promise(self, pairs: Array, shortfall: Array) -> Array:
        """For every pair, about how much a switch to it would take off a policy's largest shortfalls.

        It is the pair's advantage, times the discounted visits to its state from the worst states.

        Args:
            pairs, shortfall: the policy, as `least_loss` gives it.
        """
        advantage = shortfall[self.mdp.states] - self.loss - self.discount * self.mdp.expect(shortfall)
        # The high power puts most of the weight on the worst states.
        start = (shortfall / shortfall.max()) ** 8 if shortfall.any() else np.ones(len(pairs))
        start /= start.sum()
        return self._discounted_visits(pairs, start)[self.mdp.states] * advantage

    def _discounted_visits(self, pairs: Array, start: Array) -> Array:
        """A policy's occupancy measure (states,) from a start distribution, estimated by rollouts."""
        problem = self.problem
        draws = Draws.for_episodes(0, Stream.OPTIMIZER, range(N_ROLLOUTS))
        quantiles = (np.arange(N_ROLLOUTS) + 0.5) / N_ROLLOUTS
        current = np.searchsorted(start.cumsum(), quantiles)
        visits = start + 0.05 / len(pairs)  # no state is quite without weight
        for step in range(1, LONGEST_ROLLOUT):
            weight = self.discount**step
            if weight < 0.02:
                break
            actions = problem.actions.decode(self.mdp.actions[pairs[current]])
            outcome = problem.step(self.states.take(current, axis=-1), actions, draws.at(step))
            current = problem.index(outcome.states)
            np.add.at(visits, current, weight / N_ROLLOUTS)
        return visits
