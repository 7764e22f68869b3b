"""Policy classes. Importing this package makes them all known to `load_policy`."""

from policysearch.core.policy import ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.policies.fixed import FixedRule
from policysearch.policies.linear import Linear
from policysearch.policies.lookahead import Lookahead
from policysearch.policies.priority import Priority
from policysearch.policies.saved import load_policy, save_policy
from policysearch.policies.table import Table
from policysearch.policies.threshold import Threshold
from policysearch.problems.tamarisk.model import Tamarisk

__all__ = [
    "FixedRule",
    "Linear",
    "Lookahead",
    "Priority",
    "Table",
    "Threshold",
    "default_policy",
    "load_policy",
    "save_policy",
]


def default_policy(problem: Problem, differentiable: bool = False) -> ParametricPolicy:
    """The class to search when the user names none."""
    if isinstance(problem, Tamarisk):
        return Priority(problem)
    return Linear(problem) if differentiable else Threshold(problem)
