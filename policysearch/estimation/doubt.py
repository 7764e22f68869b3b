"""The outcomes that a sample never showed, and where more samples could change the advice.

After n observations, outcomes that were never seen may still have a chance of ε = 1 - tail^(1/n) together (Clopper and
Pearson). They may lead anywhere: to the worst state at the worst reward, or to the best at the best.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from policysearch.core.end_components import EndComponents
from policysearch.core.mdp import TabularMDP
from policysearch.core.objective import Objective
from policysearch.estimation.counts import TransitionCounts
from policysearch.estimation.model import Estimate
from policysearch.numerics.compute import Array
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import Solution, best_possible

SMALL_MODEL = 200_000  # transitions; in a larger one, pairs that are far behind are set aside
FAR_BEHIND = 5  # standard errors
MOST_SAMPLES = 10**6  # of one pair
GROWTH = 8  # of a pair's samples in one round


@dataclass
class Doubt:
    """An estimated model and its solution, narrowed to the pairs that could be optimal."""

    mdp: TabularMDP
    evidence: TransitionCounts
    solution: Solution  # in the numbering of these pairs
    objective: Objective
    terminal: Array
    kept: Array  # each pair's number in the whole model
    doubtful: Array  # which pairs were observed, and not assumed
    tail: float  # the chance of an error on one side
    worst: tuple[int, float]  # the state that an unseen outcome leads to at worst, and its reward
    best: tuple[int, float]

    @classmethod
    def of(cls, found: Estimate, solution: Solution, confidence: float) -> "Doubt":
        model = found.model
        mdp = found.model.model
        values = solution.values
        discount, (low, high) = model.objective.discount, found.reward_range()
        if found.may_end:  # after which nothing is gained or lost, which may be worse or better than any state
            low, high = low - discount * max(values.min(), 0), high - discount * min(values.max(), 0)
        doubtful = ~found.stand_ins & ~found.certain
        if model.objective.until_absorption:  # an outcome that left a rest would make the process endless
            doubtful &= ~EndComponents(mdp).rests[0]
        doubt = cls(
            mdp=mdp,
            evidence=found.evidence,
            solution=solution,
            objective=model.objective,
            terminal=model.terminal_rewards(model.list_states()),
            kept=np.arange(len(mdp.actions)),
            doubtful=doubtful,
            tail=(1 - confidence) / 2,
            worst=(int(values.argmin()), low),
            best=(int(values.argmax()), high),
        )
        return doubt._narrowed() if mdp.matrix_size() > SMALL_MODEL and not model.objective.horizon else doubt

    def _narrowed(self) -> "Doubt":
        advised, values = self.solution.pairs, self.solution.values
        q = self.mdp.q_values(values, self.objective.discount)
        fall, rise = self.stakes(q, values)
        margin = FAR_BEHIND * self.evidence.standard_errors(self.objective.discount * values)
        lowest = (q - margin - self.unseen * fall)[advised]
        kept = np.flatnonzero(q + margin + self.unseen * rise >= lowest[self.mdp.states])
        return replace(
            self,
            mdp=self.mdp.follow(kept),
            evidence=self.evidence.only(kept),
            solution=replace(self.solution, pairs=np.searchsorted(kept, advised)),
            kept=kept,
            doubtful=self.doubtful[kept],
        )

    @property
    def unseen(self) -> Array:
        """ε for each pair."""
        return -np.expm1(np.log(self.tail) / self.evidence.observations) * self.doubtful

    def stakes(self, q: Array, next_values: Array) -> tuple[Array, Array]:
        """How far below each pair's Q the worst outcome lies, and how far above it the best."""
        discount = self.objective.discount
        worst, best = self.worst[1] + discount * next_values.min(), self.best[1] + discount * next_values.max()
        return (q - worst).clip(0) * self.doubtful, (best - q).clip(0) * self.doubtful

    def with_unseen(self, pairs: Array, outcome: tuple[int, float]) -> TabularMDP:
        """The model in which these pairs, a mask, do have that outcome with the chance ε."""
        (state, reward), chances, matrix = outcome, self.unseen * pairs, self.mdp.transitions
        seen = matrix.data * (1 - chances).repeat(np.diff(matrix.indptr))
        rows = np.flatnonzero(chances).astype(np.int32)
        added = csr_array((chances[rows], (rows, np.full(len(rows), state, np.int32))), matrix.shape)
        transitions = csr_array((seen, matrix.indices, matrix.indptr), matrix.shape) + added
        return replace(self.mdp, rewards=(1 - chances) * self.mdp.rewards + chances * reward, transitions=transitions)

    def solve(self, mdp: TabularMDP) -> Solution:
        return best_possible(AutoSolver(), mdp, self.objective, self.terminal)

    def more_samples(self, budget: float) -> Array:
        """How many more samples each pair should get, by its number in `kept`.

        Those that bear on a close decision get more, for as long as unseen outcomes are a large part of their doubt.
        From there on it is ordinary noise, which `width` bounds.
        """
        discount, everywhere = self.objective.discount, np.ones(len(self.kept), bool)
        noise = -ndtri(self.tail) * self.evidence.standard_errors(discount * self.solution.values)
        gloomy, hopeful = (self.with_unseen(everywhere, outcome) for outcome in (self.worst, self.best))
        is_close, stake = False, np.zeros(len(self.kept))
        years = zip(*map(by_year, (self.solution, self.solve(gloomy), self.solve(hopeful))), strict=True)
        for (advised, values), (_, lowest), (_, highest) in years:
            floor = (gloomy.q_values(lowest, discount) - noise)[advised]
            rivals = hopeful.q_values(highest, discount) + noise > floor[self.mdp.states]
            rivals[advised] = False
            is_close |= bool(rivals.any())
            fall, rise = self.stakes(self.mdp.q_values(values, discount), values)
            stake = np.maximum(stake, np.where(rivals, rise, 0))
            stake[advised] = np.maximum.reduce([stake[advised], fall[advised], rise[advised]])
        if not is_close:  # otherwise any advised pair may lie on the way from a close decision
            return np.zeros(len(stake), int)
        risk, taken = self.unseen * stake, self.evidence.observations
        most = np.where(risk > noise / 2, np.minimum((GROWTH - 1) * taken, MOST_SAMPLES - taken).clip(0), 0)
        return _share_out(most, taken, risk, budget)


def by_year(solution: Solution) -> Iterator[tuple[Array, Array]]:
    """The advised pairs and the values that follow them: once, or for each year of a finite horizon."""
    if solution.yearly_pairs is None or solution.yearly_values is None:
        return iter([(solution.pairs, solution.values)])
    return zip(solution.yearly_pairs, solution.yearly_values[1:], strict=True)


def _share_out(most: Array, taken: Array, risk: Array, budget: float) -> Array:
    """Samples that bring the largest risks down to one level, as low as the budget allows. Risk falls as 1 / n."""
    level, shares = risk.max(), np.zeros(len(most))
    while (shares < most).any() and level > 1e-9 * risk.max():
        level /= 1.5
        if (more := np.minimum(taken * (risk / level - 1), most).clip(0)).sum() > budget:
            break
        shares = more
    return np.where(shares >= taken / 4, shares, 0).astype(int)
