"""Scoring policies afresh: exactly where that is cheap, and otherwise on episodes that no search has seen."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from policysearch.core.end_components import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem, Problem, is_cheaply_known, require_known
from policysearch.core.random import Stream
from policysearch.errors import PolicySearchError, check_count
from policysearch.planning.evaluation import evaluate_exactly
from policysearch.planning.solver import Solution, Solver
from policysearch.policies import FixedRule
from policysearch.runs.optimum import optimal_solution
from policysearch.runs.results import Score
from policysearch.simulation.monte_carlo import MAX_EPISODES, default_episodes, sample_policy


class Scorer:
    """`exact` is True to insist on exact values, False to sample, and None for whichever suits."""

    def __init__(self, problem: Problem, seed: int, exact: bool | None, episodes: int | None = None) -> None:
        if not isinstance(exact, bool | None):
            raise PolicySearchError(f"exact is {exact!r}; set it to true, false or null.")
        self.problem, self.seed = problem, check_count("seed", seed, 0, 2**63 - 1)
        self.episodes = check_count(
            "episodes", default_episodes(problem) if episodes is None else episodes, 2, MAX_EPISODES
        )
        self.cheap = is_cheaply_known(problem)
        self.known = require_known(problem) if exact or (exact is None and self.cheap) else None

    def score(self, policy: Policy, solver: Solver | None = None) -> Score:
        if self.known is None:
            return self.sample(policy)
        return exact_score(self.known, evaluate_exactly(self.known, policy, solver))

    def sample(self, policy: Policy) -> Score:
        return Score.of(sample_policy(policy, self.episodes, self.seed))

    def glance(self, policy: Policy) -> Score:
        """A quick score, for a point on the learning curve."""
        if self.known and self.cheap:
            return self.score(policy)
        return Score.of(sample_policy(policy, max(20, self.episodes // 50), self.seed, Stream.MONITORING))

    def rules(self) -> dict[str, Score]:
        """The fixed rules' scores, less any that never end."""
        scores = {}
        for name in self.problem.rules():
            with suppress(EndlessError):
                scores[name] = self.score(FixedRule(self.problem, name))
        return scores

    def optimum(self, cache_dir: str | Path | None) -> Score | None:
        return exact_score(self.known, optimal_solution(self.known, cache_dir)) if self.known else None


def exact_score(problem: KnownProblem, solution: Solution) -> Score:
    value = float(problem.start_distribution() @ np.nan_to_num(solution.values))
    return Score(value, 0.0, "estimated" if problem.estimated else "exact", solution=solution)


def check_same_problem(problem: Problem, policy: Policy) -> None:
    if policy.problem is not problem and policy.problem.fingerprint != problem.fingerprint:
        raise PolicySearchError(
            "The policy was built for another problem; carry it over with type(policy)(problem, **policy.settings())."
        )
