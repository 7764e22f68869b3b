"""The last stage of a search under a limit on risk: which of the policies that were tried to put to the test.

An optimizer's favourite lies right at the limit, and as often as not just past it. So policies on either side of it
are run again, on many more episodes, and set out as a ladder on which each earns and risks more than the one before.
"""

import math
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise

import numpy as np
from scipy.special import ndtr

from policysearch.core.policy import Policy
from policysearch.digest import digest
from policysearch.numerics.compute import Array
from policysearch.optimizers.base import Optimizer
from policysearch.simulation.evaluator import Evaluator
from policysearch.simulation.penalty import Penalty, Tried, pooled
from policysearch.simulation.rollouts import BudgetSpentError

SHORTLIST_SHARE = 0.25  # of the budget
ROUNDS = (25, 8)  # the most policies in each
LEVELS = (*np.geomspace(1.3, 0.6, 18), 0.5, 0.35, 0.2, 0.1)  # of the limit; the best below each is taken
MODEST = (0.5, 0.7, 0.8, 0.88, 0.95)  # of the way in value from the safest policy to the best at the limit
PER_BAND = 2
PRIOR_EPISODES = 30  # as which the usual spread of the risk counts, beside a policy's own episodes
MOST_TESTED = 6
SAFE = 5.0  # standard errors of headroom, with which a policy is all but sure to pass the test
HOPELESS = -2.0  # and with which it is not worth testing


def shortlist(start: Policy, favourite: Policy, optimizer: Optimizer, evaluator: Evaluator) -> list[Policy]:
    """Spend what is left of the budget, and give the policies to test, from the safest to the boldest."""
    penalty = evaluator.penalty
    assert penalty is not None
    safest, *others = [tried.policy for tried in _promising(penalty)] or [start]
    policies = [favourite, safest]
    with suppress(BudgetSpentError):
        policies = [favourite, *optimizer.finalists(favourite, _distinct([start, safest]), others, evaluator)]
    policies = _distinct(policies)
    standings: list[Tried] = []
    for done, size in enumerate(ROUNDS):
        policies = policies[:size]
        count = evaluator.affordable(evaluator.steps_left / (len(ROUNDS) - done) / len(policies))
        if count < 2:
            continue
        try:
            evaluator.compare(policies, evaluator.new_episodes(count))
        except BudgetSpentError:
            break
        standings = _over_both_rounds(penalty.tried[-len(policies) :], standings)
        policies = [tried.policy for tried in _contenders(standings, penalty)]
    if not standings:
        return _distinct([safest, favourite])
    return [tried.policy for tried in _ladder(standings, penalty)]


def _promising(penalty: Penalty) -> list[Tried]:
    """The safest that was tried, and then the best at each of the `LEVELS` of risk.

    An optimizer runs its modest policies too seldom to show that they are safe. So the safest in each band of `MODEST`
    value are taken as well, to fall back on.
    """
    trials = defaultdict(list)
    for trial in penalty.tried:
        trials[id(trial.policy)].append(trial)
    tried = [pooled(each) for each in trials.values()]
    if not tried:
        return []
    values = np.array([each.value for each in tried])
    means, errors = _risks(tried)
    risks = means + errors
    safest = int(np.argmin(means + SAFE * errors))

    def best_below(level: float) -> int:
        is_below = risks <= max(level * penalty.limit, risks.min())
        return int(np.where(is_below, values, -np.inf).argmax())

    modest: list[int] = []
    edges = np.interp(MODEST, (0, 1), (values[safest], values[best_below(LEVELS[0])]))
    for low, high in pairwise(edges):
        in_band = np.flatnonzero((low <= values) & (values < high))
        modest += in_band[np.argsort(risks[in_band], kind="stable")][:PER_BAND].tolist()
    return [tried[i] for i in (safest, *map(best_below, LEVELS), *modest)]


def _risks(tried: list[Tried]) -> tuple[Array, Array]:
    """Each risk and its standard error. A few episodes may all be spared, so the usual spread counts as well."""
    risks, spreads, counts = np.array([(each.risk, each.risk_spread, each.episodes) for each in tried]).T
    usual_variance = np.average(spreads**2, weights=counts)
    variances = (counts * spreads**2 + PRIOR_EPISODES * usual_variance) / (counts + PRIOR_EPISODES)
    return risks, np.sqrt(variances / counts)


def _distinct(policies: list[Policy]) -> list[Policy]:
    """Without those whose settings repeat an earlier one's."""
    by_identity: dict[str, Policy] = {}
    for policy in policies:
        by_identity.setdefault(digest(policy.settings()), policy)
    return list(by_identity.values())


def _over_both_rounds(latest: list[Tried], earlier: list[Tried]) -> list[Tried]:
    """A policy that ran only in the earlier round is shifted by that round's luck, which the others show."""
    before = {id(each.policy): each for each in earlier}
    if not before:
        return latest
    both = {id(new.policy): pooled([before[id(new.policy)], new]) for new in latest}
    gain = np.mean([both[key].value - before[key].value for key in both])
    rise = np.mean([both[key].risk - before[key].risk for key in both])
    shifted = {key: each._replace(value=each.value + gain, risk=each.risk + rise) for key, each in before.items()}
    return list((shifted | both).values())


def _headroom(tried: Tried, penalty: Penalty) -> float:
    """By how many standard errors its risk lies below the most that would pass the test."""
    variance = 1 / tried.episodes + 1 / (penalty.scoring_episodes or math.inf)
    error = tried.risk_spread * math.sqrt(variance)
    return (penalty.provable_limit(tried.risk_spread) - tried.risk + 1e-12) / (error + 1e-12)


def _contenders(standings: list[Tried], penalty: Penalty) -> list[Tried]:
    """Those that would be tested as things stand, and then the others by their gain times their chance of passing."""
    ladder = _ladder(standings, penalty)
    floor = ladder[0].value
    others = sorted(standings, key=lambda each: (floor - each.value) * ndtr(_headroom(each, penalty)))
    return list({id(each.policy): each for each in ladder + others}.values())


def _ladder(standings: list[Tried], penalty: Penalty) -> list[Tried]:
    """Up to `MOST_TESTED`, each of which earns more than all safer ones, from the best that is `SAFE`."""
    by_risk = sorted(standings, key=lambda each: (each.risk - penalty.provable_limit(each.risk_spread), -each.value))
    rungs = by_risk[:1]
    for each in by_risk:
        headroom = _headroom(each, penalty)
        if each.value > rungs[-1].value and headroom > HOPELESS:
            rungs = [each] if headroom >= SAFE else [*rungs, each]
    kept = np.linspace(0, len(rungs) - 1, min(len(rungs), MOST_TESTED))
    return [rungs[round(position)] for position in kept]
