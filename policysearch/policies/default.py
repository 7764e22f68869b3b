"""The class to search when the user names none."""

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.policy import ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.core.sites import SiteProblem
from policysearch.policies.constant import Constant
from policysearch.policies.control_rule import ControlRule, NumberedRule
from policysearch.policies.escapement import Escapement
from policysearch.policies.greedy import Greedy, reward_table
from policysearch.policies.linear import Linear
from policysearch.policies.mlp import MLP
from policysearch.policies.priority import Priority
from policysearch.policies.threshold import Threshold

READABLE = 16  # the most thresholds that still make rules to explain
SEARCHABLE = 100  # the most that every optimizer takes
MANY_ACTIONS = 20
THINNED = 8  # the thresholds to keep, for evenly spaced actions, where there would be more than SEARCHABLE


def default_policy(problem: Problem, differentiable: bool = False) -> ParametricPolicy:
    """The most readable class that suits the problem, and has gradients if the optimizer needs them."""
    if isinstance(problem, SiteProblem):
        return Priority(problem)
    if isinstance(problem.actions, Levers):
        return _for_levers(problem, differentiable)
    if not problem.named_variables:
        return MLP(problem) if differentiable else _for_unnamed_variables(problem)
    options = problem.actions.options
    thresholds = (len(options) - 1) * len(problem.variables)
    if thresholds > READABLE:
        if not differentiable and _is_harvest(problem):
            return Escapement(problem)
        if len(problem.variables) > 2 and _rewards_tell_actions_apart(problem):
            return Greedy(problem)
    if differentiable:
        return Linear(problem)
    if thresholds <= SEARCHABLE or not problem.actions.exclusive:
        return Threshold(problem)
    count = 1 + max(3, THINNED // len(problem.variables))
    kept = np.unique(np.linspace(0, len(options) - 1, count).round().astype(int))
    return Threshold(problem, actions=[options[action] for action in kept])


def _for_levers(problem: Problem, differentiable: bool) -> ParametricPolicy:
    if not problem.variables:
        return Constant(problem)
    if differentiable:
        return Linear(problem) if problem.named_variables else MLP(problem)
    rule = ControlRule(problem)
    return rule if len(rule.parameters) <= SEARCHABLE else Linear(problem)


def _for_unnamed_variables(problem: Problem) -> ParametricPolicy:
    """A score for each of very many actions is hard to search, and such actions are usually in order."""
    linear = Linear(problem)
    if (
        len(linear.parameters) <= SEARCHABLE
        or len(problem.actions.options) <= MANY_ACTIONS
        or not problem.actions.exclusive
    ):
        return linear
    rule = NumberedRule(problem)
    return rule if len(rule.parameters) <= SEARCHABLE else linear


def _is_harvest(problem: Problem) -> bool:
    """Whether the actions are declared to be amounts, and there is one numeric stock to take them from."""
    stock, *others = problem.variables
    return problem.actions.amounts is not None and not others and not stock.categories and stock.low < stock.high


def _rewards_tell_actions_apart(problem: Problem) -> bool:
    """Whether most actions pay best somewhere, and not just the cheapest everywhere."""
    mdp = reward_table(problem)
    if mdp is None:
        return False
    best_somewhere = np.unique(mdp.actions[mdp.best_pairs(mdp.rewards)])
    return len(best_somewhere) > len(problem.actions.options) / 2
