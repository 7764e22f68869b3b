"""The class to search when the user names none."""

from contextlib import suppress

from policysearch.core.errors import PolicySearchError
from policysearch.core.policy import ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.policies.escapement import Escapement
from policysearch.policies.greedy import Greedy
from policysearch.policies.linear import Linear
from policysearch.policies.mlp import MLP
from policysearch.policies.priority import Priority
from policysearch.policies.site_features import SITE_FEATURES
from policysearch.policies.threshold import Threshold
from policysearch.problems.gym import Gymnasium
from policysearch.problems.tabular import TabularProblem

READABLE = 16  # the most thresholds that still make rules to explain


def default_policy(problem: Problem, differentiable: bool = False) -> ParametricPolicy:
    if isinstance(problem, tuple(SITE_FEATURES)):
        return Priority(problem)
    if isinstance(problem, Gymnasium):
        return MLP(problem) if differentiable else Linear(problem)
    if (len(problem.actions.options) - 1) * len(problem.variables) > READABLE:
        with suppress(PolicySearchError):
            if not differentiable:
                return Escapement(problem)
        if isinstance(problem, TabularProblem) and len(problem.variables) > 2 and _rewards_tell_actions_apart(problem):
            return Greedy(problem)
    return Linear(problem) if differentiable else Threshold(problem)


def _rewards_tell_actions_apart(problem: TabularProblem) -> bool:
    """Whether several actions pay best somewhere, and not just the cheapest everywhere."""
    model = problem.model
    return len(set(model.actions[model.best_pairs(model.rewards)].tolist())) > len(problem.actions.names) / 2
