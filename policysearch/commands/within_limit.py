"""The part of `search` that a limit on risk adds: whether it can be proved at all, and the test of what was found."""

from policysearch.commands.scoring import Scorer
from policysearch.core.end_components import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.problem import risk_limit
from policysearch.errors import NoAnswerError, PolicySearchError
from policysearch.runs.results import Score, Searched
from policysearch.simulation.monte_carlo import upper_margin
from policysearch.simulation.penalty import Penalty
from policysearch.simulation.risk import check_samplable


def penalty_for(scorer: Scorer) -> Penalty | None:
    """None if the risk has no limit."""
    check_samplable(scorer.problem)
    limit = risk_limit(scorer.problem)
    if limit is None:
        return None
    if scorer.known:
        return Penalty(limit, scoring_episodes=None)
    if limit == 0:
        raise PolicySearchError("No number of episodes can show that a risk is 0; set risk.limit above that.")
    least = upper_margin(spread=0, episodes=scorer.episodes)
    if least >= limit:
        needed = float(f"{10 * least / limit * scorer.episodes:.1g}")
        raise PolicySearchError(
            f"{scorer.episodes:,} episodes cannot show that a risk is below {least:.2g}; raise risk.limit, or set "
            f"episodes={needed:.0f}."
        )
    return Penalty(limit, scorer.episodes)


def best_within_limit(ladder: list[Policy], scorer: Scorer) -> tuple[Searched, Score | None]:
    """The best that proves to be within the limit, or else the least risky. The ladder starts with the safest.

    Sampled tests go up it, and stop at the first failure. A wrong pass then needs one at the lowest policy that is over
    the limit, so all the tests together are as sure as a single one (a fixed-sequence test). Exact tests go down it.

    Returns:
        That policy, and the score of any bolder one that failed a sampled test after it.
    """
    is_exact = bool(scorer.known)
    order = ladder[::-1] if is_exact else ladder
    tested = []
    for policy in order:
        try:
            tested.append(Searched(policy, scorer.score(policy)))
        except EndlessError:
            if not tested and policy is order[-1]:
                raise
            continue
        has_passed = tested[-1].score.counts
        is_decided = has_passed if is_exact else not has_passed
        if is_decided:
            break
    passed = [searched for searched in tested if searched.score.counts]
    if not passed:
        return min(tested, key=lambda searched: _risk(searched.score)), None
    best = max(passed, key=lambda searched: searched.score.value)
    last = tested[-1].score
    unproved = None if last.counts else last
    return best, unproved


def refuse_limit(searched: Searched, rules: dict[str, Score]) -> NoAnswerError:
    """For a search of which neither the result nor any fixed rule is within the limit."""
    event = searched.policy.problem.risk_event
    least = min([searched.score, *rules.values()], key=_risk).risk
    assert event is not None and least is not None
    doubt = f" (up to {least.interval[1]:.3g}, at 95 %)" if least.interval else ""
    more = "episodes" if event.risk.allows(least.value) else "max_steps"
    return NoAnswerError(
        f"The search found no policy that keeps {event.risk} within {event.risk.limit:g}: the least risk that it found "
        f"is {least.value:.3g}{doubt}. Raise risk.limit or {more}, or search another policy class."
    )


def _risk(score: Score) -> float:
    return score.risk.value if score.risk else 0.0
