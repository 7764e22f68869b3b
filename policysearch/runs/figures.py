"""Which figures a result has."""

from typing import TYPE_CHECKING

import pandas as pd

from policysearch.core.costly import CostlyProblem
from policysearch.reports.curve import draw_curve
from policysearch.reports.figures import Drawings
from policysearch.reports.outcomes import draw_outcomes
from policysearch.reports.outlook import draw_outlook
from policysearch.reports.policy import draw_policy
from policysearch.reports.program_runs import draw_runs
from policysearch.reports.surrogate import draw_beliefs

if TYPE_CHECKING:
    from policysearch.runs.results import Result


def usual_figures(result: "Result", title: str) -> Drawings:
    """By the names of their files. `title` is the problem's."""
    problem = result.policy.problem
    run_title = f"{title}: {result.name}"
    recommends_rule = result.searched and result.searched.policy is not result.policy
    policy_title = f"{title}: {result.policy.name}" if recommends_rule else run_title
    figures: Drawings = {"policy": lambda: draw_policy(result.policy, policy_title)}
    if not isinstance(problem, CostlyProblem):
        risk = problem.risk_event.risk if problem.risk_event else None
        figures["outlook"] = lambda: draw_outlook(result.outlook(), f"{title}: what will happen", risk)
    if result.runs:
        figures["runs"] = lambda: draw_runs(pd.DataFrame(result.runs), result.policy, run_title)
    elif result.curve:
        figures["curve"] = lambda: draw_curve(pd.DataFrame(result.curve), result.summary() | {"title": title})
    if result.beliefs:
        figures["surrogate"] = lambda: draw_beliefs(result.beliefs, run_title)
    if sample := result.score.sample:
        label = "mean reward of an episode" if problem.objective.long_run else "return of an episode"
        figures["outcomes"] = lambda: draw_outcomes(sample, policy_title, label)
    return figures
