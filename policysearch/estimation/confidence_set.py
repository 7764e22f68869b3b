"""The models that differ from an estimate by outcomes that its sample never showed.

After n observations of a pair, outcomes that were never seen may still have a chance of ε = 1 - tail^(1/n) together
(Clopper and Pearson). They may lead anywhere: to the worst state at the worst reward, or to the best at the best.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.end_components import EndComponents
from policysearch.core.mdp import TabularMDP
from policysearch.core.objective import Objective
from policysearch.estimation.counts import TransitionCounts
from policysearch.estimation.model import EmpiricalModel
from policysearch.numerics.compute import Array
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solution import Solution
from policysearch.planning.solver import best_possible

SMALL_MODEL = 200_000  # transitions; in a larger one, pairs that are far behind are set aside
FAR_BEHIND = 5  # standard errors


class Outcome(NamedTuple):
    state: int
    reward: float


@dataclass
class ConfidenceSet:
    """An estimated model, its solution, and the worst and the best that an unseen outcome could be.

    A large model is cut down to the pairs that could be optimal. All arrays (pairs,) are numbered as in `mdp`.
    """

    mdp: TabularMDP
    counts: TransitionCounts
    solution: Solution
    objective: Objective
    terminal_rewards: Array  # (states,)
    original_pairs: Array  # (pairs,) each one's number in the whole model
    uncertain: Array  # (pairs,) whether it may have an unseen outcome
    tail: float  # the chance of an error on one side
    worst: Outcome
    best: Outcome

    @classmethod
    def of(cls, empirical: EmpiricalModel, solution: Solution, confidence: float) -> "ConfidenceSet":
        problem = empirical.problem
        mdp = empirical.mdp
        objective = problem.objective
        values = solution.values

        worst_reward, best_reward = empirical.reward_range()
        if empirical.may_end:  # after which nothing is gained or lost, which may be worse or better than any state
            worst_reward = worst_reward - objective.discount * max(values.min(), 0)
            best_reward = best_reward - objective.discount * min(values.max(), 0)
        uncertain = empirical.observed
        if objective.until_absorption:  # an outcome that left an end component would make the process endless
            uncertain = uncertain & ~EndComponents(mdp).components.inside

        whole = cls(
            mdp=mdp,
            counts=empirical.counts,
            solution=solution,
            objective=objective,
            terminal_rewards=problem.terminal_rewards(problem.list_states()),
            original_pairs=np.arange(len(mdp.actions)),
            uncertain=uncertain,
            tail=(1 - confidence) / 2,
            worst=Outcome(int(values.argmin()), worst_reward),
            best=Outcome(int(values.argmax()), best_reward),
        )
        if mdp.matrix_size() > SMALL_MODEL and not objective.horizon:
            return whole._without_dominated_pairs()
        return whole

    def _without_dominated_pairs(self) -> "ConfidenceSet":
        """Action elimination: drop each pair whose highest Q is below the lowest Q of its state's advised pair."""
        advised = self.solution.pairs
        values = self.solution.values
        q = self.mdp.q_values(values, self.objective.discount)
        downside, upside = self.q_ranges(q, values)
        margin = FAR_BEHIND * self.counts.standard_errors(self.objective.discount * values)
        lowest = q - margin - self.unseen_chance * downside
        highest = q + margin + self.unseen_chance * upside
        kept = np.flatnonzero(highest >= lowest[advised][self.mdp.states])
        return replace(
            self,
            mdp=self.mdp.follow(kept),
            counts=self.counts.take(kept),
            solution=replace(self.solution, pairs=np.searchsorted(kept, advised)),
            original_pairs=kept,
            uncertain=self.uncertain[kept],
        )

    @property
    def unseen_chance(self) -> Array:
        """ε for each pair."""
        return -np.expm1(np.log(self.tail) / self.counts.observations) * self.uncertain

    def q_ranges(self, q: Array, next_values: Array) -> tuple[Array, Array]:
        """How far below each pair's Q the worst outcome lies, and how far above it the best."""
        discount = self.objective.discount
        worst = self.worst.reward + discount * next_values.min()
        best = self.best.reward + discount * next_values.max()
        downside = (q - worst).clip(0) * self.uncertain
        upside = (best - q).clip(0) * self.uncertain
        return downside, upside

    def with_unseen(self, pairs: Array, outcome: Outcome) -> TabularMDP:
        """The model in which these pairs, a mask, do have that outcome with the chance ε."""
        epsilon = self.unseen_chance * pairs
        matrix = self.mdp.transitions
        scaled_down = matrix.data * (1 - epsilon).repeat(np.diff(matrix.indptr))
        seen = csr_array((scaled_down, matrix.indices, matrix.indptr), shape=matrix.shape)
        rows = np.flatnonzero(epsilon).astype(np.int32)
        columns = np.full(len(rows), outcome.state, np.int32)
        unseen = csr_array((epsilon[rows], (rows, columns)), shape=matrix.shape)
        rewards = (1 - epsilon) * self.mdp.rewards + epsilon * outcome.reward
        return replace(self.mdp, rewards=rewards, transitions=seen + unseen)

    def solve(self, mdp: TabularMDP) -> Solution:
        """The optimum of another model under the same objective."""
        return best_possible(AutoSolver(), mdp, self.objective, self.terminal_rewards)


def decision_stages(solution: Solution) -> Iterator[tuple[Array, Array]]:
    """The advised pairs and the values that follow them: once, or for each year of a finite horizon."""
    if solution.yearly_pairs is None or solution.yearly_values is None:
        return iter([(solution.pairs, solution.values)])
    return zip(solution.yearly_pairs, solution.yearly_values[1:], strict=True)
