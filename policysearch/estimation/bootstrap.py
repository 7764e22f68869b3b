"""An interval for an estimated model's optimum, and how sure its advice is, by the Bayesian bootstrap."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from policysearch.core.mdp import TabularMDP
from policysearch.core.random import Stream
from policysearch.estimation.confidence_set import ConfidenceSet, decision_stages
from policysearch.numerics.compute import Array, parallel_map
from policysearch.planning.backward import backward_induction
from policysearch.planning.solution import Solution

N_GROUPS = 16  # of pairs, which take turns at having an unseen outcome


class BootstrapResult(NamedTuple):
    """The optimum from the start, and for each state how sure its first advice is."""

    unbiased: float | None  # the optimum without the bias of choosing the best-looking actions, if it was asked for
    standard_error: float
    low: float
    high: float
    support: Array  # (states,) the share of resampled models in which the advice is optimal
    fragile: Array  # (states,) whether an outcome that was never seen could change it


class Replicate(NamedTuple):
    """What one resampled model gives."""

    optimum: float
    value_in_estimate: float  # of its optimal policy, in the estimated model; NaN unless it was asked for
    advice_holds: Array  # (states,)


class Sensitivity(NamedTuple):
    """What an unseen outcome of some pairs could do."""

    low: float  # the advice's value, if it is the worst outcome
    high: float  # the optimum, if it is the best
    advice_holds: Array  # (states,) either way


def bootstrap(
    confidence_set: ConfidenceSet, start: Array, resamples: int, seed: int, *, unbiased: bool
) -> BootstrapResult:
    """The interval has three parts.

    - The spread of the optimum over resampled models.
    - The maximisation bias, from choosing the best-looking actions, on the lower side. Where actions truly tie,
      resampling shows only √2 - 1 of it.
    - Unseen outcomes. It is improbable that many pairs each hide one, so as in Fay and Feuer's (1997) interval, it
      allows for the one that would matter most. On the lower side the advice is held fixed, since a hazard such as
      fire may strike under every action, and then no other would escape it.

    Args:
        start: (states,) the start distribution.
        unbiased: whether to correct the optimum for that bias too, which takes one more solve for each resample.
    """
    value = float(start @ confidence_set.solution.values)
    replicates = parallel_map(partial(_replicate, confidence_set, start, seed, unbiased), range(resamples))
    sensitivities = parallel_map(partial(_sensitivity, confidence_set, start), _pair_groups(confidence_set))

    optima = np.array([replicate.optimum for replicate in replicates])
    tail = confidence_set.tail
    quantiles = np.quantile(optima, [tail, 1 - tail], method="weibull")  # which is not too narrow for few
    spread = np.abs(quantiles - optima.mean()).max()
    bias = max(0, optima.mean() - value) / (np.sqrt(2) - 1)
    lowest = min(value, np.min([sensitivity.low for sensitivity in sensitivities]))
    highest = max(value, np.max([sensitivity.high for sensitivity in sensitivities]))
    solver_error = confidence_set.solution.error_bound

    unbiased_optimum = None
    if unbiased:
        # A resample and its mirror image about the estimate are independent, so a policy that is chosen in the one
        # is fairly valued in the other.
        values_in_estimate = np.array([replicate.value_in_estimate for replicate in replicates])
        unbiased_optimum = float(np.mean(2 * values_in_estimate - optima))
    return BootstrapResult(
        unbiased=unbiased_optimum,
        standard_error=float(optima.std(ddof=1)),
        low=float(lowest - spread - bias - solver_error),
        high=float(highest + spread + solver_error),
        support=np.mean([replicate.advice_holds for replicate in replicates], axis=0),
        fragile=~np.all([sensitivity.advice_holds for sensitivity in sensitivities], axis=0),
    )


def _replicate(confidence_set: ConfidenceSet, start: Array, seed: int, unbiased: bool, number: int) -> Replicate:
    rng = np.random.default_rng([seed, Stream.RESAMPLING, number])
    rewards, chances = confidence_set.counts.resample(rng)
    model = replace(confidence_set.mdp, rewards=rewards, transitions=chances)
    solution = confidence_set.solve(model)
    unseen_chance = rng.beta(1, confidence_set.counts.observations)  # the posterior of an outcome with no count
    value_in_estimate = np.nan
    if unbiased:
        value_in_estimate = float(start @ _policy_values(confidence_set, confidence_set.mdp, solution))
    return Replicate(
        optimum=float(start @ solution.values),
        value_in_estimate=value_in_estimate,
        advice_holds=_advice_holds(confidence_set, model, solution, unseen_chance),
    )


def _pair_groups(confidence_set: ConfidenceSet) -> list[Array]:
    """Masks (pairs,). The advised pairs are dealt out first, so that they are spread evenly."""
    is_advised = np.isin(np.arange(len(confidence_set.mdp.actions)), confidence_set.solution.pairs)
    advised_first = np.argsort(~is_advised, kind="stable")
    groups = np.argsort(advised_first) % N_GROUPS
    return [groups == group for group in np.unique(groups)]


def _sensitivity(confidence_set: ConfidenceSet, start: Array, pairs: Array) -> Sensitivity:
    pessimistic = confidence_set.with_unseen(pairs, confidence_set.worst)
    optimistic = confidence_set.with_unseen(pairs, confidence_set.best)
    pessimistic_solution = confidence_set.solve(pessimistic)
    optimistic_solution = confidence_set.solve(optimistic)
    holds_at_worst = _advice_holds(confidence_set, pessimistic, pessimistic_solution)
    holds_at_best = _advice_holds(confidence_set, optimistic, optimistic_solution)
    return Sensitivity(
        low=float(start @ _policy_values(confidence_set, pessimistic, confidence_set.solution)),
        high=float(start @ optimistic_solution.values),
        advice_holds=holds_at_worst & holds_at_best,
    )


def _advice_holds(
    confidence_set: ConfidenceSet, model: TabularMDP, solution: Solution, unseen_chance: Array | float = 0.0
) -> Array:
    """In which states the advice is optimal in another model, even if unseen outcomes all go against it."""
    advised = confidence_set.solution.pairs
    _, next_values = next(decision_stages(solution))
    q = model.q_values(next_values, confidence_set.objective.discount)
    downside, upside = confidence_set.q_ranges(q, next_values)
    advised_q = (q - unseen_chance * downside)[advised]
    rival_q = q + unseen_chance * upside
    rival_q[advised] = -np.inf
    return advised_q >= model.state_maxima(rival_q) - 2 * solution.error_bound - 1e-12 * np.abs(q).max()


def _policy_values(confidence_set: ConfidenceSet, model: TabularMDP, solution: Solution) -> Array:
    """The values of a solution's policy in this model."""
    yearly_pairs = solution.yearly_pairs
    if yearly_pairs is None:
        return confidence_set.solve(model.follow(solution.pairs)).values

    def chain_in(year: int) -> TabularMDP:
        return model.follow(yearly_pairs[year])

    return backward_induction(chain_in, confidence_set.objective, confidence_set.terminal_rewards).values
