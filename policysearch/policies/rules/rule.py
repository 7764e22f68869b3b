"""One rule."""

from typing import NamedTuple

from policysearch.policies.conditions import Conditions

Choice = int | tuple[float, ...]  # the position of an action or a treatment, or a setting for each lever


class Order(NamedTuple):
    """Which of the sites that pass a rule go first: those with the most of a variable, or with the least."""

    variable: int
    most: bool


class Rule(NamedTuple):
    """Make this choice where the conditions hold."""

    choice: Choice
    conditions: Conditions = ()
    order: Order | None = None

    def variables(self) -> set[int]:
        """The rows of those that it reads."""
        rows = {question.variable for question, _ in self.conditions}
        return rows | {self.order.variable} if self.order else rows


Rules = tuple[Rule, ...]  # earlier ones go first
