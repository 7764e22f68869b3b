"""The part of `search` that a limit on risk adds: whether it can be proved at all, and the test of what was found."""

from policysearch.commands.scoring import Scorer
from policysearch.core.end_components import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.problem import risk_limit
from policysearch.errors import NoAnswerError, PolicySearchError
from policysearch.runs.results import Score, Searched
from policysearch.simulation.monte_carlo import TAIL, upper_margin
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


def first_within_limit(candidates: list[Policy], scorer: Scorer) -> Searched:
    """The first that proves to be within the limit, or else the least risky.

    A sampled test passes a policy that is over the limit with a chance of 2.5 %, the next with half that, and so on.
    So all of them together do with less than 5 %.
    """
    tested = []
    for attempt, policy in enumerate(candidates):
        try:
            tested.append(Searched(policy, scorer.score(policy, tail=TAIL / 2**attempt)))
        except EndlessError:
            if not tested and policy is candidates[-1]:
                raise
        if tested and tested[-1].score.counts:
            return tested[-1]
    return min(tested, key=lambda searched: _risk(searched.score))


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
