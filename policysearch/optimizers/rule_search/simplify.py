"""Changes that make a list of rules easier to read."""

from collections.abc import Iterator

import numpy as np

from policysearch.core.text import round_number, significant_digits
from policysearch.optimizers.rule_search.situations import Situations
from policysearch.policies.conditions import Question, tightest
from policysearch.policies.rules import RuleList
from policysearch.policies.rules.choices import LeverChoices
from policysearch.policies.rules.rule import Rule, Rules

DIGIT = 0.3  # how hard a further digit or a negation is to read, against a condition
MOST_TRIED = 6  # categories, in place of a negation


def length(rules: Rules) -> float:
    """How much there is to read, in conditions. A rule and an order count as one each."""
    total = 0.0
    for rule in rules:
        numbers = [question.level for question, _ in rule.conditions if not question.categorical]
        if isinstance(rule.choice, tuple):
            numbers += rule.choice
        total += 1 + len(rule.conditions) + bool(rule.order)
        total += DIGIT * sum(question.categorical and not answer for question, answer in rule.conditions)
        total += DIGIT * sum(significant_digits(number) - 1 for number in numbers)
    return total


def replaced(rules: Rules, position: int, *others: Rule) -> Rules:
    """With these rules, if any, in place of one."""
    return (*rules[:position], *others, *rules[position + 1 :])


def simpler(policy: RuleList) -> Iterator[Rules]:
    """The lists that lack one rule, condition or order, or that have one number rounder, the boldest changes first."""
    rules = policy.rules
    for position in reversed(range(policy.count)):
        yield replaced(rules, position)
    if policy.count and policy.can_fall_back_on(rules[policy.count - 1].choice):
        yield (*rules[:-2], Rule(rules[-2].choice))  # the last rule becomes `otherwise`
    for position, rule in enumerate(rules):
        for place in range(len(rule.conditions)):
            fewer = rule.conditions[:place] + rule.conditions[place + 1 :]
            yield replaced(rules, position, rule._replace(conditions=fewer))
        if rule.order:
            yield replaced(rules, position, rule._replace(order=None))
    for position, rule in enumerate(rules):
        for plainer in (*_without_negations(rule, policy), *_with_rounder_numbers(rule, policy)):
            yield replaced(rules, position, plainer)


def _without_negations(rule: Rule, policy: RuleList) -> Iterator[Rule]:
    """With one of the categories that are left, in place of those that are ruled out."""
    for row in sorted(
        {question.variable for question, answer in rule.conditions if question.categorical and not answer}
    ):
        for code in range(len(policy.variables[row].categories))[:MOST_TRIED]:
            if tight := tightest((*rule.conditions, (Question(row, code, categorical=True), True)), policy.variables):
                yield rule._replace(conditions=tight)


def _with_rounder_numbers(rule: Rule, policy: RuleList) -> Iterator[Rule]:
    for place, (question, answer) in enumerate(rule.conditions):
        for level in () if question.categorical else _rounder(question.level):
            conditions = list(rule.conditions)
            conditions[place] = question._replace(level=level), answer
            if tight := tightest(tuple(conditions), policy.variables):
                yield rule._replace(conditions=tight)
    if isinstance(policy.choices, LeverChoices) and isinstance(rule.choice, tuple):
        for row, lever in enumerate(policy.choices.space.levers):
            for setting in () if lever.categories else _rounder(rule.choice[row]):
                if lever.low <= setting <= lever.high:
                    yield rule._replace(choice=(*rule.choice[:row], setting, *rule.choice[row + 1 :]))


def _rounder(number: float) -> list[float]:
    """The number to fewer digits, the fewest first."""
    fewer_digits = range(1, significant_digits(number))
    return list(dict.fromkeys(round_number(number, abs(number), digits) for digits in fewer_digits))


def tidied(policy: RuleList, situations: Situations) -> RuleList:
    """The policy without all that makes no difference in these situations."""
    actions = situations.actions(policy)
    while True:
        candidates = map(policy.with_rules, simpler(policy))
        same = next((other for other in candidates if np.array_equal(situations.actions(other), actions)), None)
        if same is None:
            return policy
        policy = same
