"""What a command found."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem, is_listable
from policysearch.core.text import plain_number, round_number
from policysearch.optimizers.gp_ei import Belief
from policysearch.policies import RuleList, Table
from policysearch.policies.grid import GridPolicy
from policysearch.runs.identity import Identity
from policysearch.runs.policy_tables import policy_table, with_states, yearly_table
from policysearch.runs.scores import Score, best_rule, regret_percent
from policysearch.runs.summary import FORMAT_VERSION, summarize

__all__ = [
    "FORMAT_VERSION",
    "CurvePoint",
    "Result",
    "RuleWorth",
    "Score",
    "Searched",
    "best_rule",
    "regret_percent",
    "with_states",
]

MOST_SAMPLED_RULES = 6  # that a result is compared with
MOST_PERCENT = 1000  # beyond which a loss is not given as a share of the value, as that is then near 0
SHORTER = "`search policy=rules` gives a short one"


class Searched(NamedTuple):
    """What the optimizer itself found."""

    policy: Policy
    score: Score


class RuleWorth(NamedTuple):
    """One rule of a list.

    Attributes:
        share: of the steps in which it is used, each counted by its discount.
        loss, loss_se: in value, if it is left out. None if the other rules then have no finite value.
    """

    rule: str
    share: float
    loss: float | None
    loss_se: float | None

    def in_words(self, value: float) -> str:
        """`value` is that of the whole list."""
        if not self.share and self.loss == 0:
            return "never used in these episodes; its conditions fail, it is not allowed, or an earlier rule decides"
        use = f"used in {100 * self.share:.2g} % of steps" if 0 < self.share < 0.995 else "used in nearly every step"
        if not self.share:
            use = "seldom used"
        if self.loss is None:
            return f"{use}; without it, the rewards have no finite sum"

        size = abs(self.loss)
        details = []
        if size < MOST_PERCENT / 100 * abs(value):
            details.append(f"{_to_digits(100 * size / abs(value), 2)} %")
        if self.loss_se:
            details.append(f"standard error {_to_digits(self.loss_se, 2)}")
        change = f"without it the value {'falls' if self.loss >= 0 else 'rises'} by {_to_digits(size, 3)}"
        return f"{use}; {change} ({'; '.join(details)})" if details else f"{use}; {change}"


def _to_digits(number: float, digits: int) -> str:
    return plain_number(round_number(number, number, digits))


class CurvePoint(NamedTuple):
    """The policy that an optimizer recommended after so many steps and seconds, scored afresh."""

    simulator_steps: int
    seconds: float
    value: float
    value_se: float


@dataclass(kw_only=True)
class Result:
    """A policy and its value, beside the problem's fixed rules and optimum. Every computing command returns one.

    A command with more to report subclasses it, and overrides `remarks`, `write_files` or `figures`.

    >>> problem = ps.from_arrays([[[0, 1], [1, 0]]], [1, 4], discount=0.5, start=[1, 0])
    >>> result = ps.solve(problem)
    >>> round(result.value, 3)
    4.0
    >>> result.policy_table()["value"].round(3).tolist()
    [4.0, 6.0]
    """

    command: str
    method: str  # the optimizer or solver, or how a policy was evaluated
    identity: Identity
    policy: Policy  # the one that is recommended
    score: Score
    best: Score | None  # of the optimal policy
    rules: dict[str, Score]  # the problem's fixed rules
    seed: int
    simulator_steps: int = 0
    seconds: float
    details: dict[str, Any] = field(default_factory=dict)  # the command's own entries in result.json
    searched: Searched | None = None  # of a search; `policy` is this one, or a fixed rule that is better
    curve: list[CurvePoint] = field(default_factory=list)
    beliefs: list[Belief] = field(default_factory=list)  # of gp_ei, about one parameter
    rule_worths: list[RuleWorth] = field(default_factory=list)  # where the policy is a list of rules
    runs: list[dict[str, Any]] = field(default_factory=list)  # of a program, as in runs.csv

    @property
    def optimum(self) -> float | None:
        return None if self.best is None else self.best.value

    @property
    def value(self) -> float:
        return self.score.value

    @property
    def value_se(self) -> float:
        return self.score.value_se

    @property
    def regret_percent(self) -> float | None:
        return regret_percent(self.value, self.optimum)

    @property
    def name(self) -> str:
        if self.searched:
            return f"{self.method} {self.searched.policy.name} seed {self.seed}"
        if self.command == "evaluate":
            return f"evaluate {self.policy.name}"
        return f"{self.command} {self.method}"

    def describe(self) -> list[str]:
        """The policy in a few lines."""
        if isinstance(self.policy, RuleList) and self.rule_worths:
            return self.policy.describe_with([worth.in_words(self.value) for worth in self.rule_worths])
        return self.policy.describe()

    def remarks(self) -> list[str]:
        """Sentences that qualify the result, to print below it."""
        problem = self.policy.problem
        lines = []
        if (
            isinstance(self.policy, Table | GridPolicy)
            and self.command in ("solve", "estimate")
            and not self.describe()
        ):
            table = "policy.csv" if problem.objective.horizon is None else "policy_by_year.csv"
            lines.append(f"The policy is too long to print, and is {table} in the run folder; {SHORTER}.")
        if self.command != "estimate":  # which has remarks of its own on these
            if problem.estimated:
                lines.append("The model is an estimate. These values hold in it, and its optimum tends to be too high.")
            if self.best is None and isinstance(problem, KnownProblem) and is_listable(problem):
                lines.append("The optimum was not computed; exact=true does that.")
            unscored = [name for name in problem.rules() if name not in self.rules]
            if unscored and len(self.rules) == MOST_SAMPLED_RULES and self.best is None:
                lines.append(f"{len(unscored)} more fixed rules did worse in a short trial, and are left out.")
            elif unscored:
                lines.append(f"The rewards have no finite sum under {' and '.join(unscored)}, so that is left out.")
        if self._was_still_improving():
            lines.append("The search was still improving in its last quarter, so a higher max_steps may find more.")
        if not self.identity.repeatable:
            lines.append("The same seed may give another result, as `repeatable` in result.json records.")
        return lines

    def _was_still_improving(self) -> bool:
        """Whether it ended clearly, and by over 1 %, above all that it had reached before its last quarter."""
        earlier = [point for point in self.curve if point.simulator_steps <= 0.75 * self.simulator_steps]
        if len(earlier) < 2:
            return False
        best = max(earlier, key=lambda point: point.value)
        last = self.curve[-1]
        return last.value - best.value > 0.01 * abs(last.value) + 3 * math.hypot(last.value_se, best.value_se)

    def write_files(self, folder: Path) -> None:
        """Add the command's own files to its run folder."""

    def figures(self, folder: Path, title: str) -> dict[Path, Callable[[], Figure]]:
        """The command's own figures: where each goes, and how it is drawn."""
        return {}

    def summary(self) -> dict[str, Any]:
        """The content of result.json."""
        return summarize(self)

    def policy_table(self, year: int = 1) -> pd.DataFrame | None:
        """A row per state with its variables, action and value, or None for a model that was only sampled.

        A simulator's values are NaN. `solve` adds ties and the second-best action, and with a finite horizon has a
        table for each year, counted from 1.
        """
        return policy_table(self.policy, self.score.solution, year, with_alternatives=self.command == "solve")

    def yearly_table(self) -> pd.DataFrame | None:
        """The policy tables of all years, or None unless each year has its own."""
        return yearly_table(self.policy, self.score.solution, with_alternatives=self.command == "solve")
