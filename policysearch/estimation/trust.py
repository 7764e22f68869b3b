"""How far the optimum and the advice of an estimated model can be trusted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from policysearch.core.mdp import TabularMDP
from policysearch.core.random import Stream
from policysearch.estimation.doubt import Doubt, by_year
from policysearch.numerics.compute import Array, parallel_map
from policysearch.planning.backward import induct
from policysearch.planning.solver import Solution

GROUPS = 16  # of pairs, which take turns at having an unseen outcome


class Trust(NamedTuple):
    """The optimum from the start, and for each state how sure its first advice is."""

    unbiased: float | None  # the optimum without the luck of choosing the best-looking actions, if it was asked for
    standard_error: float
    low: float
    high: float
    support: Array  # the share of resampled models in which the advice is optimal
    fragile: Array  # whether an outcome that was never seen could change it


def assess(doubt: Doubt, start: Array, resamples: int, seed: int, *, unbiased: bool) -> Trust:
    """The interval has three parts.

    - The spread of the optimum over resampled models.
    - The luck in choosing the best-looking actions, on the lower side. Where actions truly tie, resampling shows only
      √2 - 1 of it.
    - Unseen outcomes. It is improbable that many pairs each hide one, so as in Fay and Feuer's (1997) interval, it
      allows for the one that would matter most. On the lower side the advice is held fixed, since a hazard such as
      fire may strike under every action, and then no other would escape it.
    """
    value = float(start @ doubt.solution.values)

    def resample(number: int) -> tuple[float, float, Array]:
        rng = np.random.default_rng([seed, Stream.RESAMPLING, number])
        rewards, chances = doubt.evidence.resample(rng)
        other = replace(doubt.mdp, rewards=rewards, transitions=chances)
        found = doubt.solve(other)
        unseen = rng.beta(1, doubt.evidence.observations)
        own_value = float(start @ _follow(doubt, doubt.mdp, found).values) if unbiased else np.nan
        return float(start @ found.values), own_value, holds(doubt, other, found, unseen)

    def with_unseen(group: int) -> tuple[float, float, Array]:
        models = [doubt.with_unseen(groups == group, outcome) for outcome in (doubt.worst, doubt.best)]
        gloomy, hopeful = map(doubt.solve, models)
        held = holds(doubt, models[0], gloomy) & holds(doubt, models[1], hopeful)
        lowest = _follow(doubt, models[0], doubt.solution)
        return float(start @ lowest.values), float(start @ hopeful.values), held

    advised_first = np.argsort(~np.isin(np.arange(len(doubt.kept)), doubt.solution.pairs), kind="stable")
    groups = np.argsort(advised_first) % GROUPS
    optima, own_values, held = map(np.array, zip(*parallel_map(resample, range(resamples)), strict=True))
    lows, highs, kept = map(np.array, zip(*parallel_map(with_unseen, np.unique(groups)), strict=True))
    outer = np.quantile(optima, [doubt.tail, 1 - doubt.tail], method="weibull")  # which is not too narrow for few
    spread = np.abs(outer - optima.mean()).max()
    luck = max(0, optima.mean() - value) / (np.sqrt(2) - 1)
    rounding = doubt.solution.error_bound
    return Trust(
        # A resample and its mirror image about the estimate are independent, so a policy that is chosen in the one
        # is fairly valued in the other.
        unbiased=float(np.mean(2 * own_values - optima)) if unbiased else None,
        standard_error=float(optima.std(ddof=1)),
        low=float(min(value, lows.min()) - spread - luck - rounding),
        high=float(max(value, highs.max()) + spread + rounding),
        support=held.mean(axis=0),
        fragile=(~kept).sum(axis=0) > 0,
    )


def holds(doubt: Doubt, model: TabularMDP, found: Solution, unseen: Array | float = 0.0) -> Array:
    """In which states the advice is optimal in another model, with `unseen` chances that all go against it."""
    advised, (_, values) = doubt.solution.pairs, next(by_year(found))
    q = model.q_values(values, doubt.objective.discount)
    fall, rise = doubt.stakes(q, values)
    own, rivals = (q - unseen * fall)[advised], q + unseen * rise
    rivals[advised] = -np.inf
    return own >= model.state_maxima(rivals) - 2 * found.error_bound - 1e-12 * np.abs(q).max()


def _follow(doubt: Doubt, model: TabularMDP, solution: Solution) -> Solution:
    """The values of a solution's policy in this model."""
    if (yearly := solution.yearly_pairs) is None:
        return doubt.solve(model.follow(solution.pairs))
    return induct(lambda year: model.follow(yearly[year]), doubt.objective, doubt.terminal)
