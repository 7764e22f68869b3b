"""A result's outlook beside those of the fixed rules."""

from collections.abc import Iterable

from policysearch.core.costly import CostlyProblem
from policysearch.core.policy import Policy
from policysearch.errors import PolicySearchError, check_count
from policysearch.policies import FixedRule
from policysearch.runs.scores import MOST_SAMPLED_RULES
from policysearch.simulation.outlook import Outlook, outlook_of, usual_episodes, usual_years

THIS_POLICY = "this policy"
MOST_NUMBERS = 10**7  # years x episodes


def outlooks_beside_rules(
    policy: Policy,
    rules: Iterable[str],
    scored_on: int | None,
    years: int | None = None,
    episodes: int | None = None,
) -> dict[str, Outlook]:
    """By name, the policy first. A program, which has no years, has none.

    Args:
        scored_on: the episodes of the run's score, if it had any. A slow model has few, so no more are run by default.
    """
    problem = policy.problem
    if isinstance(problem, CostlyProblem):
        return {}
    years = (
        usual_years(problem) if years is None else check_count("years", years, 1, problem.objective.horizon or 10**5)
    )
    if episodes is None:
        episodes = min(usual_episodes(problem, years), scored_on or MOST_NUMBERS)
    episodes = check_count("episodes", episodes, 2)
    if episodes * years > MOST_NUMBERS:
        raise PolicySearchError(f"An outlook holds at most {MOST_NUMBERS:,} years of all its episodes; ask for fewer.")
    policies = {THIS_POLICY: policy}
    for name in list(rules)[:MOST_SAMPLED_RULES]:
        if not isinstance(policy, FixedRule) or name != policy.rule:
            policies.setdefault(name, FixedRule(problem, name))
    return {name: outlook_of(each, years, episodes) for name, each in policies.items()}
