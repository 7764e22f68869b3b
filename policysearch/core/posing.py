"""A model with a command's own objective and limit on risk. Either makes it another problem."""

import copy
from typing import TypeVar

from policysearch.core.costly import CostlyProblem
from policysearch.core.events import Event
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.risk import RiskLimit
from policysearch.errors import PolicySearchError

AVERAGE = "average"
SomeProblem = TypeVar("SomeProblem", bound=Problem)


def posed(problem: SomeProblem, objective: str | None, risk: RiskLimit | None) -> SomeProblem:
    """A copy with these, or the problem itself if neither is given."""
    if objective not in (None, AVERAGE):
        raise PolicySearchError(
            f"There is no objective {objective!r}; set it to average, or leave it out, and problem.discount and "
            "problem.horizon say what is maximised."
        )
    if not isinstance(risk, RiskLimit | None):
        raise PolicySearchError(f"risk is {risk!r}; give a ps.RiskLimit(variable, below=..., limit=...).")
    if objective is None and risk is None:
        return problem
    if isinstance(problem, CostlyProblem):
        raise PolicySearchError(
            f"A run of {problem.name} gives one number and no years; leave out objective and risk, and let the "
            "program return what is to be maximised."
        )
    original = unposed(problem)
    problem = copy.copy(problem)
    problem.posed_from = original
    vars(problem).pop("fingerprint", None)
    if objective:
        problem.aim_at_long_run()
    if risk:
        problem.risk_event = Event.of(problem, risk)
    if problem.risk_event and problem.risk_event.risk.measure == "share" and problem.objective.until_absorption:
        raise PolicySearchError(
            f"The episodes of {problem.name} run until they end, so they have no fixed years to take a share of; set "
            "risk.measure=ever, or set problem.horizon."
        )
    return problem


def unposed(problem: Problem) -> Problem:
    """The problem as the user gave it."""
    return problem.posed_from or problem


def policy_on(problem: Problem, policy: Policy) -> Policy:
    """The policy, on a `posed` copy of its problem."""
    if policy.problem is problem:
        return policy
    if problem.objective.long_run and not policy.stationary:
        raise PolicySearchError(
            f"The policy {policy.name} changes by year, so it has no long run; leave out objective."
        )
    policy = copy.copy(policy)
    policy.problem = problem
    return policy


def without_risk(policy: Policy) -> Policy:
    """The policy on a copy of its problem that has no event."""
    if policy.problem.risk_event is None:
        return policy
    problem = copy.copy(policy.problem)
    problem.risk_event = None
    return policy_on(problem, policy)
