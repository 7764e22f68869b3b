"""`evaluate`: a policy's value, and the spread of its outcomes."""

import time
from pathlib import Path

from policysearch.core.compute import use_threads
from policysearch.core.errors import PolicySearchError
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.policies import FixedRule
from policysearch.runs.results import Result
from policysearch.runs.scoring import Scorer, check_same_problem


def evaluate(
    problem: Problem,
    policy: Policy | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    exact: bool | None = None,
    cache_dir: str | Path | None = None,
) -> Result:
    """The value is exact where that is cheap, unless `episodes` is given. The spread is always sampled.

    With no policy, the problem's rule of thumb is evaluated.
    """
    if policy is None and not problem.rules():
        raise PolicySearchError(
            f"{problem.name} has no rule of thumb to evaluate; name a policy, such as policy=saved policy.path=RUN_DIR."
        )
    policy = policy or FixedRule(problem, next(iter(problem.rules())))
    check_same_problem(problem, policy)
    scorer = Scorer(problem, seed, exact, episodes)
    with use_threads(threads):
        clock = time.perf_counter()
        score = scorer.sample(policy)
        assert score.sample is not None
        steps, method = score.sample.steps, "monte_carlo"
        if scorer.known:
            solved = scorer.score(policy)._replace(sample=score.sample)
            score = score._replace(solution=solved.solution)
            if episodes is None:
                score, method = solved, "exact"
        seconds = time.perf_counter() - clock
        optimum, rules = scorer.optimum(cache_dir), scorer.rules()
    return Result("evaluate", method, policy, score, optimum, rules, scorer.seed, steps, seconds)
