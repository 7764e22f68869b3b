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
from policysearch.planning.solver import Solution, best_possible

WALKERS, LONGEST_WALK = 2048, 100


class SolvedModel:
    def __init__(self, problem: KnownProblem, optimum: Solution) -> None:
        self.problem, self.mdp, self.optimum = problem, problem.mdp, optimum
        self.discount, self.states = problem.objective.discount, problem.list_states()
        self.q = self.mdp.q_values(optimum.values, self.discount)
        self.resolution = 2 * (optimum.error_bound + ROUNDING * float(np.abs(self.q).max()))
        self.loss = self.mdp.state_maxima(self.q)[self.mdp.states] - self.q  # of taking each pair once
        self.loss[self.loss <= self.resolution] = 0
        self.best = self.mdp.best_pairs(-self.loss)  # of tied actions, the first

    @cached_property
    def columns(self) -> Array:
        """Each pair's place in `mdp.action_codes`."""
        return np.searchsorted(self.mdp.action_codes, self.mdp.actions)

    def table(self, of_pairs: Array, forbidden: float = 0) -> Array:
        """An array (states, actions)."""
        shape = self.mdp.n_states, len(self.mdp.action_codes)
        check_size(shape[0] * shape[1], 0)
        table = np.full(shape, forbidden, of_pairs.dtype)
        table[self.mdp.states, self.columns] = of_pairs
        return table

    @cached_property
    def allowed(self) -> Array:
        return self.table(np.ones(len(self.q), bool))

    @cached_property
    def q_table(self) -> Array:
        """Q*, with 0 for a forbidden action. Where an allowed one would not be above that, all are shifted up."""
        least = self.q.min()
        shifted = least < 0 or (least == 0 and not self.allowed.all())
        return self.table(self.q - least + 1e-9 * (np.ptp(self.q) or 1) if shifted else self.q)

    def least_loss(self, pairs: Array) -> tuple[Array, Array]:
        """The best policy that takes only these pairs, and V* - V in every state.

        With the pairs' losses as its costs, a policy's value is its shortfall, which so keeps its digits.
        """
        narrowed = replace(self.mdp.follow(pairs), rewards=-self.loss[pairs])
        if not narrowed.state_maxima(narrowed.rewards).any():
            return pairs[narrowed.best_pairs(narrowed.rewards)], np.zeros(self.mdp.n_states)
        solution = best_possible(AutoSolver(), narrowed, self.problem.objective)
        return pairs[solution.pairs], np.maximum(-solution.values, 0)

    def promise(self, pairs: Array, shortfall: Array) -> Array:
        """For every pair, about how much a switch to it would take off the policy's largest shortfalls.

        It is the pair's advantage, times the discounted visits to its state from the worst states.
        """
        advantage = shortfall[self.mdp.states] - self.loss - self.discount * self.mdp.expect(shortfall)
        urgency = (shortfall / shortfall.max()) ** 8 if shortfall.any() else np.ones(len(pairs))
        urgency /= urgency.sum()
        problem, draws = self.problem, Draws.for_episodes(0, Stream.OPTIMIZER, range(WALKERS))
        at = np.searchsorted(urgency.cumsum(), (np.arange(WALKERS) + 0.5) / WALKERS)
        visits = urgency + 0.05 / len(pairs)  # no state is quite without weight
        for step in range(1, LONGEST_WALK):
            if self.discount**step < 0.02:
                break
            actions = problem.actions.decode(self.mdp.actions[pairs[at]])
            at = problem.index(problem.step(self.states.take(at, axis=-1), actions, draws.at(step)).states)
            np.add.at(visits, at, self.discount**step / WALKERS)
        return visits[self.mdp.states] * advantage
