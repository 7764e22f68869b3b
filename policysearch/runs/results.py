"""What a command found."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem
from policysearch.core.spaces import action_labels
from policysearch.planning.iteration import Solution
from policysearch.simulation.estimates import Sample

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
            **(self.score.sample.summary() if self.score.sample else {}),
            **self.details,
            "rules": {
                name: {
                    "value": s.value,
                    "value_se": s.value_se,
                    "regret_percent": regret_percent(s.value, self.optimum),
                }
                for name, s in self.rules.items()
            },
        }

    def policy_table(self) -> pd.DataFrame | None:
        """A row per state with its variables, action and value; None unless the policy was scored exactly."""
        problem, solution = self.policy.problem, self.score.solution
        if solution is None or not isinstance(problem, KnownProblem):
            return None
        advice = {
            "action": action_labels(problem.actions, problem.mdp.actions[solution.pairs]),
            "value": solution.values,
        }
        return with_states(problem, advice)


def with_states(problem: KnownProblem, columns: dict[str, Any]) -> pd.DataFrame:
    """These columns, one row per state, after the state variables."""
    values = problem.observe(problem.list_states())
    names = [f"state_{v.name}" if v.name in columns else v.name for v in problem.variables]
    states = {name: v.display(np.asarray(row)) for name, v, row in zip(names, problem.variables, values, strict=True)}
    return pd.DataFrame(states | columns)


def regret_percent(value: float, optimum: float | None) -> float | None:
    if optimum is None or optimum == 0:
        return 0.0 if value == optimum else None
    return 100 * (optimum - value) / abs(optimum)
