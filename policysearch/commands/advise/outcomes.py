"""What to expect from a surveyed state under a policy."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from policysearch.commands.advise.improvement import Improvement, RuleThenPolicy
from policysearch.core.end_components import EndlessError
from policysearch.core.levers import Levers
from policysearch.core.policy import Policy
from policysearch.core.posing import without_risk
from policysearch.core.problem import Problem
from policysearch.runs.outlooks import THIS_POLICY
from policysearch.simulation.monte_carlo import is_samplable, sample_policy
from policysearch.simulation.outlook import added_chances, outlook_of, side_by_side, usual_years
from policysearch.simulation.risk import shows_in_episodes
from policysearch.simulation.rollouts import Start

YEARS_DRAWN = 20
MOST_MEASURES = 5


def outcome_table(
    policy: Policy, improvements: Sequence[Improvement | None], surveyed: Start, lines: list[int], episodes: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of what to expect, and the outlook from the first state."""
    problem = policy.problem
    is_last = surveyed.step + 1 == problem.objective.horizon
    reward_heading = "reward now, with any terminal reward" if is_last else "reward now"
    years = min(usual_years(problem, surveyed.step), YEARS_DRAWN)

    rows = []
    outlooks = {}
    for row, (line, improvement) in enumerate(zip(lines, improvements, strict=True)):
        compared = {"the advice": improvement.policy} if improvement else {}
        compared |= {THIS_POLICY: policy, _idle_name(problem): RuleThenPolicy(problem.idle_rule(), np.inf, policy)}
        for name, candidate in compared.items():
            outlook = outlook_of(candidate, years if row == 0 else 1, episodes, surveyed.only(row))
            first_year = _first_year(problem, outlook.table) | {reward_heading: outlook.rewards[0].mean()}
            rows.append({"line": line, "under": name, **first_year, **_value(candidate, surveyed.only(row), episodes)})
            if row == 0:
                outlooks[name] = outlook
    return pd.DataFrame(rows), side_by_side(outlooks)


def _first_year(problem: Problem, outlook: pd.DataFrame) -> dict[str, float]:
    """The means of the first few measures: those of the next state, and then those of this step."""
    is_left_out = outlook["measure"].isin(["reward", *added_chances(problem)])
    outlook = outlook[outlook["mean"].notna() & ~is_left_out]
    of_states = set(outlook["measure"][outlook["year"] == 0])
    first = outlook[outlook["year"] == 1][:MOST_MEASURES]
    headings = [f"{name}, next step" if name in of_states else f"{name} now" for name in first["measure"]]
    return dict(zip(headings, first["mean"], strict=True))


def _idle_name(problem: Problem) -> str:
    """A model that does not say which action does nothing has the first that it allows, under that action's name."""
    space = problem.actions
    if isinstance(space, Levers) and space.idle_settings is None:
        return problem.describe_rule("lowest")
    if not space.exclusive or space.idle is not None:
        return "doing nothing"
    return f"always {space.options[0]}" if problem.always_allows(0) else f"{space.options[0]} where allowed"


def _value(policy: Policy, start: Start, episodes: int) -> dict[str, float]:
    """The mean return, its margin at 95 % and any risk. The first two are NaN where episodes do not end."""
    problem = policy.problem
    columns = {"value": np.nan, "± (95 %)": np.nan}
    if not shows_in_episodes(problem):
        policy = without_risk(policy)
    if is_samplable(problem):
        with suppress(EndlessError):
            sample = sample_policy(policy, episodes, seed=0, start=start)
            columns["value"] = sample.mean
            if sample.interval and not problem.estimated:  # episodes say nothing of the error in a model
                low, high = sample.interval
                columns["± (95 %)"] = max(sample.mean - low, high - sample.mean)
            if sample.risks is not None:
                columns["risk"] = sample.risks.mean()
    return columns
