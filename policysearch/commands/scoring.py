"""Scoring policies afresh: exactly where that is cheap, and otherwise on episodes that no search has seen."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from policysearch.core.costly import CostlyProblem
from policysearch.core.end_components import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem, Problem, is_cheaply_known, require_known
from policysearch.core.random import Stream
from policysearch.errors import PolicySearchError, check_count
from policysearch.planning.evaluation import evaluate_exactly
from policysearch.planning.solver import Solution, Solver
from policysearch.policies import FixedRule
from policysearch.runs.optimum import optimal_solution
from policysearch.runs.results import MOST_SAMPLED_RULES, Score
from policysearch.simulation.contract import check_contract
from policysearch.simulation.monte_carlo import MAX_EPISODES, default_episodes, sample_policy

LARGEST_SEED = 2**63 - 1


class Scorer:
    """The one way that a command values its policies, so that their scores can be compared.

    Args:
        exact: True to insist on exact values, False to sample, and None for whichever suits.
        episodes: for a sampled score; by default as many as take a few seconds.

    Attributes:
        known: the problem as a known model if scores are exact, and None if they are sampled.
        cheap: whether exact values would be quick to compute.
    """

    def __init__(self, problem: Problem, seed: int, exact: bool | None, episodes: int | None = None) -> None:
        if not isinstance(exact, bool | None):
            raise PolicySearchError(f"exact is {exact!r}; set it to true, false or null.")
        check_contract(problem)
        self.problem = problem
        self.seed = check_count("seed", seed, 0, LARGEST_SEED)
        if episodes is None:
            episodes = default_episodes(problem)
        self.episodes = check_count("episodes", episodes, 2, MAX_EPISODES)
        self.cheap = is_cheaply_known(problem)
        if exact is None:
            exact = self.cheap
        self.known = require_known(problem) if exact else None

    def score(self, policy: Policy, solver: Solver | None = None) -> Score:
        if self.known is None:
            return self.sample(policy)
        return exact_score(self.known, evaluate_exactly(self.known, policy, solver))

    def sample(self, policy: Policy) -> Score:
        return Score.of(sample_policy(policy, self.episodes, self.seed))

    def quick_score(self, policy: Policy) -> Score:
        """For a point on the learning curve. If sampled, it uses other episodes than the final score."""
        if self.known and self.cheap:
            return self.score(policy)
        episodes = max(20, self.episodes // 50)
        return Score.of(sample_policy(policy, episodes, self.seed, Stream.MONITORING))

    def rules(self) -> dict[str, Score]:
        """The fixed rules' scores, less any that never end.

        Of many that must be sampled, only the first and the best in a quick trial are scored.
        """
        names = list(self.problem.rules())
        if self.known is None and len(names) > MOST_SAMPLED_RULES:
            trial = self._score_rules(names[1:], self.quick_score)
            ranked = sorted(trial, key=lambda name: -trial[name].value)
            names = [names[0], *ranked[: MOST_SAMPLED_RULES - 1]]
        return self._score_rules(names, self.score)

    def _score_rules(self, names: list[str], score: Callable[[Policy], Score]) -> dict[str, Score]:
        scores = {}
        for name in names:
            with suppress(EndlessError):
                scores[name] = score(FixedRule(self.problem, name))
        return scores

    def optimum(self, cache_dir: str | Path | None) -> Score | None:
        """The optimal policy's score, or None if scores are sampled."""
        if self.known is None:
            return None
        return exact_score(self.known, optimal_solution(self.known, cache_dir))


def exact_score(problem: KnownProblem, solution: Solution) -> Score:
    """Σ_s start(s) V(s)."""
    value = float(problem.start_distribution() @ np.nan_to_num(solution.values))
    return Score(value, 0.0, "estimated" if problem.estimated else "exact", solution=solution)


def problem_for(problem: Problem, policy: Policy) -> Problem:
    """The problem to run a policy on. That of a table may be the model that the given simulator carries."""
    if policy.problem is problem or policy.problem.fingerprint == problem.fingerprint:
        return problem
    if policy.problem is problem.tabular():
        return policy.problem
    raise PolicySearchError(
        "The policy was built for another problem; carry it over with type(policy)(problem, **policy.settings())."
    )


def runs_of(problem: Problem, stage: str) -> list[dict[str, Any]]:
    """A program's runs since the last call, as rows of runs.csv. Other problems have none.

    Scoring is a command's last stage, after which the runs need no longer be kept.
    """
    if not isinstance(problem, CostlyProblem):
        return []
    if stage == "scoring":
        problem.forget_runs()
    return [{"stage": stage} | run for run in problem.take_runs()]
