"""Scoring policies afresh: exactly where that is cheap, and otherwise on episodes that no search has seen."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from policysearch.core.costly import CostlyProblem
from policysearch.core.end_components import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.posing import policy_on, posed, unposed
from policysearch.core.problem import KnownProblem, Problem, is_cheaply_known, require_known, risk_limit
from policysearch.core.random import Stream
from policysearch.core.risk import RiskLimit
from policysearch.errors import PolicySearchError, check_count
from policysearch.planning.evaluation import evaluate_exactly
from policysearch.planning.risk import RiskModel, has_exact_risk
from policysearch.planning.solution import Solution
from policysearch.planning.solver import Solver
from policysearch.policies import FixedRule
from policysearch.runs.optimum import optimal_solution
from policysearch.runs.scores import MOST_SAMPLED_RULES, Risk, Score
from policysearch.simulation.contract import check_contract
from policysearch.simulation.monte_carlo import MAX_EPISODES, default_episodes, sample_policy

NOTABLE_SHORTFALL = 1e-4  # of the value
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
        self.cheap = is_cheaply_known(problem) and has_exact_risk(require_known(problem))
        if exact is None:
            exact = self.cheap
        self.known = require_known(problem) if exact else None
        if self.known and problem.risk_event and not has_exact_risk(self.known):
            raise PolicySearchError(
                f"The model keeps only the mean of {problem.risk_event.risk.variable}, which varies by luck, so its "
                "risk can only be sampled; use search or evaluate, without exact=true."
            )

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
            ranked = sorted(trial, key=lambda name: (looks_too_risky(trial[name]), -trial[name].value))
            names = [names[0], *ranked[: MOST_SAMPLED_RULES - 1]]
        return self._score_rules(names, self.score)

    def _score_rules(self, names: list[str], score: Callable[[Policy], Score]) -> dict[str, Score]:
        scores = {}
        for name in names:
            with suppress(EndlessError):
                scores[name] = score(FixedRule(self.problem, name))
        return scores

    def optimum(self, cache_dir: str | Path | None) -> Score | None:
        """The optimal policy's score, or None if scores are sampled or it cannot be computed.

        Raises:
            NoAnswerError: if no policy is within the limit on risk.
        """
        if self.known is None or (self.known.risk_event and RiskModel(self.known).why_unsolvable()):
            return None
        score = exact_score(self.known, optimal_solution(self.known, cache_dir))
        return score if is_optimum(self.known, score) else None


def is_optimum(problem: Problem, score: Score) -> bool:
    """Whether what was solved for is the best there is. In the long run under a limit on risk, no table need be."""
    assert score.solution is not None
    if not problem.objective.long_run or risk_limit(problem) is None:
        return True
    return score.solution.error_bound <= NOTABLE_SHORTFALL * max(abs(score.value), 1)


def exact_score(problem: KnownProblem, solution: Solution) -> Score:
    """Σ_s start(s) V(s)."""
    value = float(problem.start_distribution() @ np.nan_to_num(solution.values))
    risk = None
    if problem.risk_event and solution.risk is not None:
        risk = Risk.exact(solution.risk, problem.risk_event.risk)
    return Score(value, 0.0, "estimated" if problem.estimated else "exact", solution=solution, risk=risk)


def looks_too_risky(score: Score) -> bool:
    """For a `quick_score`, whose few episodes could prove little."""
    limit = score.sample.risk_limit if score.sample else None
    if limit and score.risk:
        return not limit.allows(score.risk.value - score.risk.standard_error)
    return not score.counts


def pose_with(
    policy: Policy, problem: Problem, objective: str | None, risk: RiskLimit | None
) -> tuple[Problem, Policy]:
    """The problem with a command's objective and limit on risk, and the policy on that.

    The policy may come from another question about the same model. That of a table may be for the known model that
    the given simulator carries, which is then the problem.
    """
    given, own = unposed(problem), unposed(policy.problem)
    if own is not given and own.fingerprint != given.fingerprint:
        if own is not given.tabular():
            raise PolicySearchError(
                "The policy was built for another problem; carry it over with "
                "type(policy)(problem, **policy.settings())."
            )
        problem = own
    problem = posed(problem, objective, risk)
    is_posed = problem.posed_from or policy.problem.posed_from
    return problem, policy_on(problem, policy) if is_posed else policy


def runs_of(problem: Problem, stage: str) -> list[dict[str, Any]]:
    """A program's runs since the last call, as rows of runs.csv. Other problems have none.

    Scoring is a command's last stage, after which the runs need no longer be kept.
    """
    if not isinstance(problem, CostlyProblem):
        return []
    if stage == "scoring":
        problem.forget_runs()
    return [{"stage": stage} | run for run in problem.take_runs()]
