"""The last stage of a search under a limit on risk: which of the policies that were tried to put to the test.

An optimizer's favourite lies right at the limit, and as often as not just past it. So policies on either side of it
are run again, on many more episodes, and ordered by their value and their chance of passing.
"""

import math

import numpy as np

from policysearch.core.policy import Policy
from policysearch.digest import digest
from policysearch.simulation.evaluator import Evaluator
from policysearch.simulation.penalty import Penalty, Tried
from policysearch.simulation.rollouts import BudgetSpentError

SHORTLIST_SHARE = 0.25  # of the budget
ROUNDS = (25, 8)  # the most policies in each
LEVELS = (*np.geomspace(1.3, 0.6, 18), 0.5, 0.35, 0.2, 0.1, 0.0)  # of the limit; the best below each is taken
MOST_TESTED = 5
CAUTION = (1.0, 2.5, 5.0)  # standard errors by which the first, second and third to be tested are below the limit


def shortlist(start: Policy, favourite: Policy, evaluator: Evaluator) -> list[Policy]:
    """Spend what is left of the budget, and give the policies in the order in which to test them, the best first."""
    penalty = evaluator.penalty
    assert penalty is not None
    front = _front(penalty)
    policies = _distinct([favourite, start, *(tried.policy for tried in front)])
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
        standings = _pooled(penalty.tried[-len(policies) :], standings)
        policies = [tried.policy for tried in _contenders(standings, penalty)]
    if not standings:
        return [favourite, *policies[::-1]][:MOST_TESTED]
    return [tried.policy for tried in _in_testing_order(standings, penalty)]


def _front(penalty: Penalty) -> list[Tried]:
    """At each of the `LEVELS` of risk, the best that was tried; and the safest of all. The boldest come first."""
    tried = penalty.tried
    if not tried:
        return []
    values = np.array([each.value for each in tried])
    risks = np.array([each.risk + _error(each) for each in tried])
    front = []
    for level in LEVELS:
        is_below = risks <= max(level * penalty.limit, risks.min())
        front.append(tried[int(np.where(is_below, values, -np.inf).argmax())])
    return front


def _distinct(policies: list[Policy]) -> list[Policy]:
    """Without those whose settings repeat an earlier one's."""
    by_identity: dict[str, Policy] = {}
    for policy in policies:
        by_identity.setdefault(digest(policy.settings()), policy)
    return list(by_identity.values())


def _pooled(latest: list[Tried], earlier: list[Tried]) -> list[Tried]:
    """The standings over both rounds. A value is shifted by its round's luck, which the shared policies show."""
    before = {id(each.policy): each for each in earlier}
    if not before:
        return latest
    pooled = {}
    for new in latest:
        old = before[id(new.policy)]
        weights = np.array([old.episodes, new.episodes]) / (old.episodes + new.episodes)
        value, risk, spread = weights @ [old[1:4], new[1:4]]
        pooled[id(new.policy)] = Tried(new.policy, value, risk, spread, old.episodes + new.episodes)
    shift = np.mean([pooled[key].value - before[key].value for key in pooled])
    return [pooled.get(key, each._replace(value=each.value + shift)) for key, each in before.items()]


def _error(tried: Tried) -> float:
    return tried.risk_spread / math.sqrt(tried.episodes)


def _headroom(tried: Tried, penalty: Penalty) -> float:
    """By how many standard errors its risk lies below the most that would pass the test."""
    variance = 1 / tried.episodes + 1 / (penalty.scoring_episodes or math.inf)
    error = tried.risk_spread * math.sqrt(variance)
    return (penalty.provable_limit(tried.risk_spread) - tried.risk + 1e-12) / (error + 1e-12)


def _contenders(standings: list[Tried], penalty: Penalty) -> list[Tried]:
    """Those that would be tested as things stand, and then all others that may pass, the best first."""
    hopeful = [each for each in standings if _headroom(each, penalty) > -1.5]
    ranked = _in_testing_order(standings, penalty) + sorted(hopeful, key=lambda each: -each.value)
    return list({id(each.policy): each for each in ranked}.values())


def _in_testing_order(standings: list[Tried], penalty: Penalty) -> list[Tried]:
    """The best at each level of `CAUTION`, and last the safest. A computed risk needs no caution at first."""
    cautions = CAUTION if penalty.scoring_episodes else (-1.5, *(caution - 1 for caution in CAUTION))
    order = []
    for caution in cautions:
        likely = [each for each in standings if _headroom(each, penalty) >= caution]
        if likely:
            order.append(max(likely, key=lambda each: each.value))
    order.append(min(standings, key=lambda each: (each.risk, -each.value)))
    return list({id(each.policy): each for each in order}.values())
