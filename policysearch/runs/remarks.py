"""Sentences that qualify a result, to print below it."""

import math
from collections.abc import Iterator
from textwrap import shorten
from typing import TYPE_CHECKING

import numpy as np

from policysearch.core.end_components import EndComponents
from policysearch.core.mdp import TabularMDP
from policysearch.core.problem import KnownProblem, is_listable, risk_limit
from policysearch.core.text import plain_number
from policysearch.planning.risk import has_exact_risk
from policysearch.policies import Table
from policysearch.policies.grid import GridPolicy
from policysearch.runs.outlooks import THIS_POLICY
from policysearch.runs.scores import MOST_SAMPLED_RULES
from policysearch.simulation.monte_carlo import standard_error
from policysearch.simulation.outlook import ENDED

if TYPE_CHECKING:
    from policysearch.runs.results import Result

SHORTER = "`search policy=rules` gives a short one"
NOTABLE_GAIN = 0.1  # of the value
COSTLY_MARGIN = 0.25  # of the limit
LONG_RUN_IS_FAR = "The long run is far off"
FAR_OFF = 0.1  # the share by which the reward of the coming decades may differ from the long run's, unremarked


def remarks_on(result: "Result") -> list[str]:
    problem = result.policy.problem
    lines = []
    is_table = isinstance(result.policy, Table | GridPolicy)
    if is_table and result.command in ("solve", "estimate") and not result.describe():
        table = "policy.csv" if problem.objective.horizon is None else "policy_by_year.csv"
        lines.append(f"The policy is too long to print, and is {table} in the run folder; {SHORTER}.")
    if result.command != "estimate":  # which has remarks of its own on these
        lines += _on_rivals(result)
    lines += _on_risk(result)
    if problem.objective.long_run:
        lines += _on_long_run(result)
    if _was_still_improving(result):
        lines.append("The search was still improving in its last quarter, so a higher max_steps may find more.")
    if not result.identity.repeatable:
        lines.append("The same seed may give another result, as `repeatable` in result.json records.")
    return lines


def _on_rivals(result: "Result") -> Iterator[str]:
    """On the optimum and the fixed rules."""
    problem = result.policy.problem
    if problem.estimated:
        yield "The model is an estimate. These values hold in it, and its optimum tends to be too high."
    if result.best is None and isinstance(problem, KnownProblem) and is_listable(problem) and has_exact_risk(problem):
        if "no_optimum" in result.details:
            yield result.details["no_optimum"]
        elif problem.risk_event and result.score.solution:
            yield "The optimum under this limit cannot be computed exactly, and is left out."
        else:
            yield "The optimum was not computed; exact=true does that."
    unscored = [name for name in problem.rules() if name not in result.rules]
    if unscored and len(result.rules) == MOST_SAMPLED_RULES and result.best is None:
        yield f"{len(unscored)} more fixed rules did worse in a short trial, and are left out."
    elif unscored:
        yield f"The rewards have no finite sum under {' and '.join(unscored)}, so that is left out."


def _on_risk(result: "Result") -> Iterator[str]:
    event = result.policy.problem.risk_event
    if event is None or result.score.risk is None:
        return
    risks = [score.risk.value for score in (result.score, result.best, *result.rules.values()) if score and score.risk]
    limit = risk_limit(result.policy.problem)
    if not any(risks) and limit != 0:
        yield f"None of these policies ever had {event.risk.event}; check that this is the event that you mean."
    if result.searched and limit and result.score.sample and result.score.risk.interval:
        margin = result.score.risk.interval[1] - result.score.risk.value
        if margin > COSTLY_MARGIN * limit:
            yield (
                f"On {len(result.score.sample.returns):,} episodes, a risk must be below about {limit - margin:.2g} to "
                "prove within the limit. More `episodes` would let the search recommend a bolder policy."
            )
    unproved = result.details.get("unproved_value", -math.inf)
    if unproved > result.value + NOTABLE_GAIN * abs(result.value):
        yield (
            f"The next bolder policy is worth {plain_number(unproved)}, but its risk of "
            f"{result.details['unproved_risk']:.3g} did not prove within the limit. A higher max_steps may find one "
            "in between."
        )
    if result.score.counts:
        return
    if event.risk.allows(result.score.risk.value):
        yield "These episodes cannot show that the policy is within the limit; more `episodes` may."
    else:
        yield "The policy is over the limit, so it has no regret, and may earn more than the optimum within it."


def _on_long_run(result: "Result") -> Iterator[str]:
    score = result.score
    judged_on = result.details.get("search_horizon")
    if judged_on and score.sample and score.sample.horizon > 2 * judged_on:
        yield (
            f"The search judged policies on {judged_on:,} steps, and this one takes longer to settle; a more patient "
            "policy may do better."
        )
    rewards = result.outlooks[THIS_POLICY].rewards
    first = len(rewards) // 2
    later = rewards[first:].mean(axis=0)
    allowed = FAR_OFF * max(abs(result.value), abs(later.mean()), 0.01 * abs(rewards).mean())
    if abs(later.mean() - result.value) > allowed + 4 * math.hypot(standard_error(later), score.value_se):
        yield (
            f"{LONG_RUN_IS_FAR}: in steps {first + 1} to {len(rewards)} the policy earns about "
            f"{plain_number(later.mean())} a step{_where_it_ends(result)}. A discount or a horizon would count those "
            "years."
        )
    regrets = [abs(rule.value - result.best.value) for rule in result.rules.values()] if result.best else []
    if regrets and max(regrets) <= 1e-9:
        yield "The fixed rules do as well in the long run, so a discount would tell more."


def _where_it_ends(result: "Result") -> str:
    """A clause that names the one state in which the policy's chain is sure to end, or says that futures end."""
    problem = result.policy.problem
    table = result.outlooks[THIS_POLICY].table
    ended = table.loc[table["measure"] == ENDED, "mean"]
    if len(ended):
        return f", but {100 * ended.iloc[-1]:.3g} % of its futures have ended for good by then"
    solution = result.score.solution
    if solution is None or not isinstance(problem, KnownProblem) or not isinstance(problem.mdp, TabularMDP):
        return ""
    chain = problem.mdp.follow(solution.pairs).with_rewards(np.zeros(len(solution.pairs)))
    lasting = np.flatnonzero(EndComponents(chain).components.inside)
    if len(lasting) != 1:
        return ""
    return f", but some day it ends for good where {shorten(problem.describe_state(int(lasting[0])), 100)}"


def _was_still_improving(result: "Result") -> bool:
    """Whether it ended clearly, and by over 1 %, above all that it had reached before its last quarter."""
    earlier = [point for point in result.curve if point.simulator_steps <= 0.75 * result.simulator_steps]
    if len(earlier) < 2 or risk_limit(result.policy.problem) is not None:  # whose last quarter only chooses
        return False
    best = max(earlier, key=lambda point: point.value)
    last = result.curve[-1]
    return last.value - best.value > 0.01 * abs(last.value) + 3 * math.hypot(last.value_se, best.value_se)
