"""What a command found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from policysearch.core.policy import Policy
from policysearch.core.problem import risk_limit
from policysearch.core.text import plain_number, round_number
from policysearch.optimizers.gp_ei import Belief
from policysearch.policies import RuleList
from policysearch.reports.figures import Drawings, Figures, draw_named
from policysearch.reports.result_text import result_page, score_frame
from policysearch.runs.config import problem_title
from policysearch.runs.figures import usual_figures
from policysearch.runs.identity import Identity
from policysearch.runs.outlooks import outlooks_beside_rules
from policysearch.runs.policy_tables import policy_table, with_states, yearly_table
from policysearch.runs.remarks import remarks_on
from policysearch.runs.scores import Score, best_rule, regret_percent
from policysearch.runs.summary import FORMAT_VERSION, labels_of, summarize
from policysearch.simulation.outlook import Outlook, side_by_side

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

MOST_PERCENT = 1000  # beyond which a loss is not given as a share of the value, as that is then near 0


class Searched(NamedTuple):
    """What the optimizer itself found."""

    policy: Policy
    score: Score


class RuleWorth(NamedTuple):
    """One rule of a list.

    Attributes:
        share: of the steps in which it is used, each counted by its discount.
        loss, loss_se: in value, if it is left out. None if the other rules then have no finite value.
        risk: that of the other rules alone, where the problem has an event.
    """

    rule: str
    share: float
    loss: float | None = None
    loss_se: float | None = None
    risk: float | None = None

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
        if details:
            change += f" ({'; '.join(details)})"
        if self.risk is not None:
            change += f", and the risk is {self.risk:.2g}"
        return f"{use}; {change}"


def _to_digits(number: float, digits: int) -> str:
    return plain_number(round_number(number, number, digits))


class CurvePoint(NamedTuple):
    """The policy that an optimizer recommended after so many steps and seconds, scored afresh."""

    simulator_steps: int
    seconds: float
    value: float
    value_se: float


@dataclass(kw_only=True, repr=False)
class Result:
    """A policy and its value, beside the problem's fixed rules and optimum. Every computing command returns one.

    In a notebook it shows as a table, and `plot` gives its figures. A command with more to report subclasses it, and
    overrides `remarks`, `write_files` or `figures`.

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
        """None where the optimum is unknown, or the policy is over its limit on risk."""
        return regret_percent(self.value, self.optimum) if self.score.counts else None

    @property
    def risk(self) -> float | None:
        """Where the command was given one to limit or report."""
        return self.score.risk.value if self.score.risk else None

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
        return remarks_on(self)

    def write_files(self, folder: Path) -> None:
        """Add the command's own files to its run folder."""

    def figures(self, title: str) -> Drawings:
        """How to draw each of its figures, by name. `title` is the problem's."""
        return usual_figures(self, title)

    def figures_of_folder(self, folder: Path, title: str) -> dict[Path, Callable[[], Figure]]:
        """Any that also show the runs beside its folder: where each goes, and how it is drawn."""
        return {}

    def plot(self, name: str | None = None) -> Figures | Figure:
        """All its matplotlib figures by name, or the one with this name, such as "policy" or "outlook"."""
        return draw_named(self.figures(problem_title(self.policy.problem, [])), name)

    def outlook(self, years: int | None = None, episodes: int | None = None) -> pd.DataFrame:
        """What will happen under the policy and the fixed rules, as in outlook.csv.

        There is a row for each `policy`, `measure` and `year`, with the `mean`, the `median`, and the 10th and 90th
        percentiles, `low` and `high`.
        """
        if years is None and episodes is None:
            return side_by_side(self.outlooks)
        return side_by_side(outlooks_beside_rules(self.policy, self.rules, self._scored_on, years, episodes))

    @cached_property
    def outlooks(self) -> dict[str, Outlook]:
        """The policy's first, and then the fixed rules'."""
        return outlooks_beside_rules(self.policy, self.rules, self._scored_on)

    @property
    def _scored_on(self) -> int | None:
        return len(self.score.sample.returns) if self.score.sample else None

    @property
    def table(self) -> pd.DataFrame:
        """A row for the policy, each fixed rule and the optimum, with their values and any risks."""
        return score_frame(self.summary())

    def __repr__(self) -> str:
        return f"<{self.name} on {problem_title(self.policy.problem, [])}: value {self.value:.6g}>"

    def _repr_html_(self) -> str:
        return result_page(self.record()).fragment()

    def summary(self) -> dict[str, Any]:
        """The figures of result.json."""
        return summarize(self)

    def record(self) -> dict[str, Any]:
        """The content of result.json, for a result that has no folder."""
        return self.summary() | labels_of(self, problem_title(self.policy.problem, []), self.describe())

    def policy_table(self, year: int = 1) -> pd.DataFrame | None:
        """A row per state with its variables, action and value, or None for a model that was only sampled.

        A simulator's values are NaN. `solve` adds ties and the second-best action, and with a finite horizon has a
        table for each year, counted from 1.
        """
        return policy_table(self.policy, self.score.solution, year, with_alternatives=self._has_alternatives)

    def yearly_table(self) -> pd.DataFrame | None:
        """The policy tables of all years, or None unless each year has its own."""
        return yearly_table(self.policy, self.score.solution, with_alternatives=self._has_alternatives)

    @property
    def _has_alternatives(self) -> bool:
        """What one other action loses says nothing of a long run, nor of a risk."""
        problem = self.policy.problem
        return self.command == "solve" and not problem.objective.long_run and risk_limit(problem) is None
