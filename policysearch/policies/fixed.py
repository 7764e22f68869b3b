"""A problem's own fixed rules, as policies."""

from collections.abc import Callable
from typing import Any

from policysearch.core.actions import NamedActions
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array


def how_to_hold_an_action(problem: Problem) -> str:
    """A sentence to add to an error, where the problem takes one named action at a time."""
    if not isinstance(problem.actions, NamedActions):
        return ""
    return " To take one action every year, set policy=rules policy.rules=[] policy.otherwise=ACTION."


class FixedRule(Policy):
    """One of `problem.rules()`. It has no parameters.

    Args:
        rule: its name. By default the first, which is the problem's rule of thumb.

    Attributes:
        instead_of: where a search recommended this rule over the policy that it found, a function that gives that one.

    >>> policy = ps.FixedRule(ps.Fire())
    >>> policy.name, policy.describe()
    ('never_burn', ['never burn'])
    """

    kind = "fixed"
    instead_of: Callable[[], Policy] | None = None

    def __init__(self, problem: Problem, rule: str | None = None) -> None:
        super().__init__(problem)
        problem = self.problem
        rules = problem.rules()
        if rule is None and not rules:
            raise PolicySearchError(
                f"{problem.name} has no rule of thumb; name a policy, such as policy=saved policy.path=RUN_DIR."
            )
        rule = rule or next(iter(rules))
        if problem.actions.idle is not None:  # even where it repeats another rule, and so is not listed
            rules = {"do_nothing": problem.idle_rule(), **rules}
        if rule not in rules:
            others = f"one of its rules ({', '.join(rules)}), " if rules else ""
            raise PolicySearchError(
                f"The rule {rule} does not apply to {problem.name}; set policy to {others}threshold, linear or saved."
                f"{how_to_hold_an_action(problem)}"
            )
        self.rule = rule
        self._act = rules[rule]

    @property
    def name(self) -> str:
        return self.rule

    def act(self, states: Array, step: int = 0) -> Array:
        return self._act(states)

    def describe(self) -> list[str]:
        return [self.problem.describe_rule(self.rule)]

    def settings(self) -> dict[str, Any]:
        return {"rule": self.rule}
