"""`evaluate`: a policy's value, and the spread of its outcomes."""

import time
from pathlib import Path

from policysearch.core.compute import use_threads
from policysearch.core.errors import PolicySearchError, check_choice
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.planning.iteration import PolicyIteration, ValueIteration
from policysearch.policies import FixedRule
from policysearch.runs.results import Result
from policysearch.runs.scoring import Scorer, check_same_problem

SOLVERS = {"iteration": ValueIteration(), "linear_system": PolicyIteration()}  # which, on a chain, just evaluate
METHODS = ("monte_carlo", *SOLVERS)


def evaluate(
    problem: Problem,
    policy: Policy | None = None,
    *,
    method: str | None = None,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    exact: bool | None = None,
    cache_dir: str | Path | None = None,
) -> Result:
    """With no `method`, the value is exact where that is cheap, unless `episodes` is given. The spread is
    always sampled. With no policy, the problem's rule of thumb is evaluated.
    """
    policy = policy or FixedRule(problem)
    check_same_problem(problem, policy)
    if method is not None:
        check_choice("method", method, METHODS)
    if method in SOLVERS and (episodes is not None or exact is False):
        raise PolicySearchError(f"method={method} is exact, but episodes= and exact=false ask to sample; drop one.")
    if method == "linear_system" and problem.objective.horizon:
        raise PolicySearchError(
            "A finite horizon is evaluated year by year, not as a linear system; use method=iteration."
        )
    scorer = Scorer(problem, seed, method in SOLVERS or exact, episodes)
    sampled = method == "monte_carlo" or episodes is not None or not scorer.known
    with use_threads(threads):
        clock = time.perf_counter()
        solved = scorer.score(policy, SOLVERS.get(method or "")) if scorer.known else None
        score = scorer.sample(policy)
        assert score.sample is not None
        steps, details = score.sample.steps, {}
        if solved and solved.solution:
            score = score._replace(solution=solved.solution) if sampled else solved._replace(sample=score.sample)
            details = {} if sampled else {"error_bound": solved.solution.error_bound}
        seconds = time.perf_counter() - clock
        optimum, rules = scorer.optimum(cache_dir), scorer.rules()
    method = "monte_carlo" if sampled else method or "exact"
    return Result("evaluate", method, policy, score, optimum, rules, scorer.seed, steps, seconds, details=details)
