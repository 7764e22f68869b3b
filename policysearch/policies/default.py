"""The class to search when the user names none."""

import numpy as np

from policysearch.core.policy import ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.core.spaces import NamedActions
from policysearch.policies.escapement import Escapement
from policysearch.policies.greedy import Greedy
from policysearch.policies.linear import Linear
from policysearch.policies.mlp import MLP
from policysearch.policies.priority import Priority
from policysearch.policies.site_features import SITE_FEATURES
from policysearch.policies.threshold import Threshold
from policysearch.problems.gym import Gymnasium
from policysearch.problems.tabular.model import TabularProblem

READABLE = 16  # the most thresholds that still make rules to explain
SEARCHABLE = 100  # the most that every optimizer takes
THINNED = 8  # the thresholds to keep, for evenly spaced actions, where there would be more than SEARCHABLE


def default_policy(problem: Problem, differentiable: bool = False) -> ParametricPolicy:
    if isinstance(problem, tuple(SITE_FEATURES)):
        return Priority(problem)
    if isinstance(problem, Gymnasium):
        return MLP(problem) if differentiable else Linear(problem)
    space, (first, *others) = problem.actions, problem.variables
    thresholds = (len(space.options) - 1) * len(problem.variables)
    if thresholds > READABLE:
        has_amounts = isinstance(space, NamedActions) and space.amounts is not None
        if has_amounts and not (differentiable or others or first.categories or first.low == first.high):
            return Escapement(problem)
        if isinstance(problem, TabularProblem) and len(problem.variables) > 2 and _rewards_tell_actions_apart(problem):
            return Greedy(problem)
    if differentiable:
        return Linear(problem)
    if thresholds <= SEARCHABLE or not isinstance(space, NamedActions):
        return Threshold(problem)
    kept = np.linspace(0, len(space.names) - 1, 1 + max(3, THINNED // len(problem.variables))).round().astype(int)
    return Threshold(problem, actions=[space.names[action] for action in dict.fromkeys(kept.tolist())])


def _rewards_tell_actions_apart(problem: TabularProblem) -> bool:
    """Whether several actions pay best somewhere, and not just the cheapest everywhere."""
    model = problem.model
    return len(set(model.actions[model.best_pairs(model.rewards)].tolist())) > len(problem.actions.names) / 2
