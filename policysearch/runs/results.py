"""What a command found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from policysearch.core.compute import Array
from policysearch.core.errors import check_count
from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, KnownProblem
from policysearch.core.spaces import action_labels
from policysearch.optimizers.gp_ei import Belief
from policysearch.planning.alternatives import alternatives
from policysearch.planning.evaluation import policy_pairs
from policysearch.planning.solver import Solution
from policysearch.simulation.estimates import Sample, standard_error

FORMAT_VERSION = 1


class Score(NamedTuple):
    """A policy's value from the start distribution."""

    value: float
    value_se: float = 0.0
    solution: Solution | None = None  # where it is exact
    sample: Sample | None = None  # where episodes were run


class CurvePoint(NamedTuple):
    """The policy that an optimizer recommended after so many steps and seconds, scored afresh."""

    simulator_steps: int
    seconds: float
    value: float
    value_se: float


@dataclass
class Result:
    command: str
    method: str  # the optimizer or solver, or how a policy was evaluated
    policy: Policy
    score: Score
    optimum: float | None
    rules: dict[str, Score]  # the problem's fixed rules
    seed: int
    simulator_steps: int
    seconds: float
    curve: list[CurvePoint] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # the command's own entries in result.json
    beliefs: list[Belief] = field(default_factory=list)  # of gp_ei, about one parameter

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
        if self.command == "search":
            return f"{self.method} {self.policy.name} seed {self.seed}"
        return f"{self.command} {self.policy.name if self.command == 'evaluate' else self.method}"

    def describe(self) -> list[str]:
        """The policy in a few lines."""
        return self.policy.describe()

    def remarks(self) -> list[str]:
        """What else the command has to say."""
        return []

    def write_files(self, folder: Path, title: str, siblings: Path) -> None:
        """Add the command's own files to its run folder. The problem's other runs are in `siblings`."""

    def summary(self) -> dict[str, Any]:
        """The content of result.json."""
        problem = self.policy.problem
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "command": self.command,
            "problem": problem.name,
            "problem_fingerprint": problem.fingerprint,
            "method": self.method,
            "policy": self.policy.name,
            "seed": self.seed,
            "value": self.value,
            "value_se": self.value_se,
            "optimum": self.optimum,
            "regret_percent": self.regret_percent,
            "simulator_steps": self.simulator_steps,
            "seconds": self.seconds,
            "repeatable": True,
            "objective": vars(problem.objective),
            **(self.score.sample.summary() if self.score.sample else {}),
            **self.details,
            "rules": {name: self._against(rule) for name, rule in self.rules.items()},
        }

    def _against(self, rule: Score) -> dict[str, float | None]:
        """A rule's figures, and the policy's gain over it. Episodes that both met make that more precise."""
        error = float(np.hypot(self.value_se, rule.value_se))
        if self.value_se and rule.sample and self.score.sample:
            error = standard_error(self.score.sample.returns - rule.sample.returns)
        return {
            "value": rule.value,
            "value_se": rule.value_se,
            "regret_percent": regret_percent(rule.value, self.optimum),
            "gain": self.value - rule.value,
            "gain_se": error,
        }

    def policy_table(self, year: int = 1) -> pd.DataFrame | None:
        """A row per state with its variables, action and value; None for a model that was only sampled.
        A simulator's values are NaN.

        `solve` adds ties and the second-best action, and with a finite horizon has a table for each year.
        """
        problem, solution = self.policy.problem, self.score.solution
        if (
            not isinstance(problem, FiniteProblem)
            or problem.too_large()
            or (solution is None and isinstance(problem, KnownProblem))
        ):
            return None
        if solution is None:
            solution = Solution(np.full(problem.pairs.n_states, np.nan), policy_pairs(problem, self.policy), np.inf, 0)
        check_count("year", year, 1, 1 if solution.yearly_pairs is None else len(solution.yearly_pairs))
        return with_states(problem, self._advice(problem, solution, year))

    def yearly_table(self) -> pd.DataFrame | None:
        """The policy tables of all years, where each has its own."""
        problem, solution = self.policy.problem, self.score.solution
        if solution is None or solution.yearly_pairs is None or not isinstance(problem, FiniteProblem):
            return None
        years = np.arange(1, len(solution.yearly_pairs) + 1)
        advice = [self._advice(problem, solution, year) for year in years.tolist()]
        columns = {name: np.concatenate([one[name] for one in advice]) for name in advice[0]}
        table = with_states(problem, {"year": years.repeat(len(solution.values))} | columns)
        return table[["year", *table.columns.drop("year")]]

    def _advice(self, problem: FiniteProblem, solution: Solution, year: int) -> dict[str, Array]:
        pairs, values, after = solution.pairs, solution.values, solution.values
        if solution.yearly_pairs is not None and solution.yearly_values is not None:
            pairs, (values, after) = solution.yearly_pairs[year - 1], solution.yearly_values[year - 1 : year + 1]
        advice = {"action": action_labels(problem.actions, problem.pairs.actions[pairs]), "value": values}
        if self.command == "solve" and isinstance(problem, KnownProblem):
            return advice | alternatives(problem, pairs, after, solution.error_bound)
        return advice


def with_states(problem: FiniteProblem, columns: dict[str, Array]) -> pd.DataFrame:
    """These columns after the state variables. They have a row per state, or go through the states several times."""
    rounds = len(next(iter(columns.values()))) // problem.pairs.n_states
    states = {f"state_{n}" if n in columns else n: np.tile(x, rounds) for n, x in problem.state_columns().items()}
    return pd.DataFrame(states | columns)


def regret_percent(value: float, optimum: float | None) -> float | None:
    if optimum is None or optimum == 0:
        return 0.0 if value == optimum else None
    return 100 * (optimum - value) / abs(optimum)
