"""What a command found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, KnownProblem
from policysearch.core.spaces import action_labels
from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.optimizers.gp_ei import Belief
from policysearch.planning.alternatives import alternatives
from policysearch.planning.evaluation import policy_pairs
from policysearch.planning.solver import Solution
from policysearch.runs.identity import Identity
from policysearch.simulation.monte_carlo import Interval, Sample, standard_error

FORMAT_VERSION = 2


class Score(NamedTuple):
    """A policy's value from the start distribution."""

    value: float
    value_se: float
    basis: Literal["exact", "sampled", "estimated"]  # computed; from episodes; or in a model that is an estimate
    interval: Interval | None = None  # at 95 %, where the value is not exact and one can be given
    solution: Solution | None = None  # the value in each state
    sample: Sample | None = None  # where episodes were run

    @classmethod
    def of(cls, sample: Sample) -> "Score":
        return cls(sample.mean, sample.standard_error, "sampled", sample.interval, sample=sample)

    def gain_on(self, other: "Score") -> dict[str, float | None]:
        """Episodes that both met make the gain more precise than the values."""
        error, interval = float(np.hypot(self.value_se, other.value_se)), None
        if self.basis == other.basis == "sampled" and self.sample and other.sample and self.value == self.sample.mean:
            error = standard_error(self.sample.returns - other.sample.returns)
            interval = self.sample.gain_interval(other.sample)
        elif self.interval and other.basis != "sampled":
            interval = self.interval[0] - other.value, self.interval[1] - other.value
        low, high = (0.0, 0.0) if self is other else interval or (None, None)
        return {"gain": self.value - other.value, "gain_se": error, "gain_low": low, "gain_high": high}


class Searched(NamedTuple):
    """What the optimizer itself found."""

    policy: Policy
    score: Score


class CurvePoint(NamedTuple):
    """The policy that an optimizer recommended after so many steps and seconds, scored afresh."""

    simulator_steps: int
    seconds: float
    value: float
    value_se: float


@dataclass(kw_only=True)
class Result:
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
        return f"{self.command} {self.policy.name if self.command == 'evaluate' else self.method}"

    def describe(self) -> list[str]:
        """The policy in a few lines."""
        return self.policy.describe()

    def remarks(self) -> list[str]:
        """What else the command has to say."""
        problem, lines = self.policy.problem, []
        if problem.estimated and self.command != "estimate":
            lines.append("The model is an estimate. These values hold in it, and its optimum tends to be too high.")
        if (
            self.best is None
            and isinstance(problem, KnownProblem)
            and not problem.too_large()
            and self.command != "estimate"
        ):
            lines.append("The optimum was not computed; exact=true does that.")
        if endless := [name for name in problem.rules() if name not in self.rules and self.command != "estimate"]:
            lines.append(f"The rewards have no finite sum under {' and '.join(endless)}, so that is left out.")
        if not self.identity.repeatable:
            lines.append("The same seed may give another result, as `repeatable` in result.json records.")
        return lines

    def write_files(self, folder: Path) -> None:
        """Add the command's own files to its run folder."""

    def figures(self, folder: Path, title: str) -> dict[Path, Callable[[], Figure]]:
        """The command's own figures: where each goes, and how it is drawn."""
        return {}

    def summary(self) -> dict[str, Any]:
        """The content of result.json."""
        problem, identity = self.policy.problem, self.identity
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "command": self.command,
            "problem": problem.name,
            "problem_fingerprint": (identity.problem if not problem.estimated else None) or problem.fingerprint,
            "run_id": identity.run_id,
            "variant": identity.variant,
            "estimated_model": problem.estimated,
            "method": self.method,
            "policy": self.policy.name,
            "policy_id": identity.policy if self.command == "evaluate" else None,
            "source": self.policy.source,
            "seed": self.seed,
            **self._figures(self.score),
            "optimum": self.optimum,
            "worst_state": self._worst(self.score)[1],
            "simulator_steps": self.simulator_steps,
            "seconds": self.seconds,
            "objective": problem.objective.settings(),
            **(self.score.sample.summary() if self.score.sample else {}),
            **self._search_figures(),
            **self.details,
            "repeatable": identity.repeatable and self.details.get("repeatable", True),
            "rules": {name: self._figures(rule) | self.score.gain_on(rule) for name, rule in self.rules.items()},
            "settings": identity.settings,
        }

    def _figures(self, score: Score) -> dict[str, Any]:
        low, high = score.interval or (None, None)
        return {
            "value": score.value,
            "value_se": score.value_se,
            "basis": score.basis,
            "value_low": low,
            "value_high": high,
            "regret_percent": regret_percent(score.value, self.optimum),
            "worst_loss": self._worst(score)[0],
        }

    def _worst(self, score: Score) -> tuple[float | None, str | None]:
        """The largest V*(s) - V(s) and its state, where both values are computed and finite."""
        problem = self.policy.problem
        best = self.best and self.best.solution
        own = score.solution
        if (
            not (best and own and isinstance(problem, FiniteProblem))
            or not np.isfinite([own.error_bound, own.values.sum()]).all()
        ):
            return None, None
        losses = best.values - own.values
        if losses.max() <= best.error_bound + own.error_bound:
            return 0.0, None
        return float(losses.max()), problem.describe_state(int(losses.argmax()))

    def _search_figures(self) -> dict[str, Any]:
        """The searched policy's own, and its gain on the best fixed rule."""
        if not self.searched:
            return {}
        policy, score = self.searched
        figures = {f"searched_{key}": x for key, x in ({"policy": policy.name} | self._figures(score)).items()}
        if self.rules:
            name = best_rule(self.rules)
            figures |= {"best_rule": name, **score.gain_on(self.rules[name])}
        return figures | {"recommends_rule": policy is not self.policy}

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


def best_rule(rules: dict[str, Score]) -> str:
    return max(rules, key=lambda name: rules[name].value)


def with_states(problem: FiniteProblem, columns: dict[str, Array]) -> pd.DataFrame:
    """These columns after the state variables. They have a row per state, or go through the states several times."""
    rounds = len(next(iter(columns.values()))) // problem.pairs.n_states
    states = {f"state_{n}" if n in columns else n: np.tile(x, rounds) for n, x in problem.state_columns().items()}
    return pd.DataFrame(states | columns)


def regret_percent(value: float, optimum: float | None) -> float | None:
    if optimum is None or optimum == 0:
        return 0.0 if value == optimum else None
    return 100 * (optimum - value) / abs(optimum)
