"""`evaluate`: a policy's value, and the spread of its outcomes."""

import math
import time
from pathlib import Path

from policysearch.core.compute import use_threads
from policysearch.core.errors import PolicySearchError, check_choice
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.planning.iteration import PolicyIteration, ValueIteration
from policysearch.planning.solver import Solution
from policysearch.policies import FixedRule
from policysearch.runs.results import Result, Score
from policysearch.runs.scoring import Scorer, check_same_problem
from policysearch.simulation.temporal import learn_values

SOLVERS = {"iteration": ValueIteration(), "linear_system": PolicyIteration()}  # which, on a chain, just evaluate
METHODS = ("monte_carlo", "td", *SOLVERS)


def evaluate(
    problem: Problem,
    policy: Policy | None = None,
    *,
    method: str | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    exact: bool | None = None,
    cache_dir: str | Path | None = None,
) -> Result:
    """With no `method`, the value is exact where that is cheap, unless `episodes` is given. The spread is
    always sampled. With no policy, the problem's rule of thumb is evaluated. `max_steps` is the budget of `td`.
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
    if max_steps is not None and method != "td":
        raise PolicySearchError("max_steps is the budget of method=td; set that, or use episodes= to sample.")
    scorer = Scorer(problem, seed, method in SOLVERS or exact, episodes)
    sampled = method == "monte_carlo" or episodes is not None or not scorer.known
    with use_threads(threads):
        clock = time.perf_counter()
        learned = learn_values(policy, max_steps, scorer.seed) if method == "td" else None
        solved = scorer.score(policy, SOLVERS.get(method or "")) if scorer.known and not learned else None
        score = scorer.sample(policy)
        assert score.sample is not None
        steps, details = score.sample.steps, {}
        if solved and solved.solution:
            score = score._replace(solution=solved.solution) if sampled else solved._replace(sample=score.sample)
            details = {} if sampled else {"error_bound": solved.solution.error_bound}
        if learned:
            solution = Solution(learned.values, learned.pairs, math.inf, 0)
            score, steps = Score(learned.value, learned.standard_error, solution, score.sample), learned.steps
        seconds = time.perf_counter() - clock
        optimum, rules = scorer.optimum(cache_dir), scorer.rules()
    method = method or ("monte_carlo" if sampled else "exact")
    return Result("evaluate", method, policy, score, optimum, rules, scorer.seed, steps, seconds, details=details)
