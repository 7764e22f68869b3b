"""`evaluate`: a policy's value, and the spread of its outcomes."""

import math
import time
from pathlib import Path

from policysearch.commands.scoring import Scorer, check_same_problem
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem, ProblemSpec, as_problem
from policysearch.errors import PolicySearchError, check_choice
from policysearch.numerics.compute import use_threads
from policysearch.planning.iteration import PolicyIteration, ValueIteration
from policysearch.planning.solver import Solution
from policysearch.policies import FixedRule
from policysearch.runs.identity import OnStart, identify
from policysearch.runs.results import Result, Score
from policysearch.simulation.monte_carlo import is_samplable
from policysearch.simulation.temporal_difference import learn_values

SOLVERS = {"iteration": ValueIteration(), "linear_system": PolicyIteration()}  # which, on a chain, just evaluate
METHODS = ("monte_carlo", "td", *SOLVERS)


def evaluate(
    problem: Problem | ProblemSpec,
    policy: Policy | None = None,
    *,
    method: str | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    exact: bool | None = None,
    cache_dir: str | Path | None = None,
    on_start: OnStart | None = None,
) -> Result:
    """With no `method`, the value is exact where that is cheap, unless `episodes` is given. The spread is
    sampled, unless episodes are too long. With no policy, the problem's rule of thumb is evaluated.
    `max_steps` is the budget of `td`.
    """
    problem = as_problem(problem)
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
    chosen = method or ("monte_carlo" if sampled else "exact")
    settings = {"method": chosen, "episodes": scorer.episodes, "exact": bool(scorer.known), "max_steps": max_steps}
    identity = identify("evaluate", problem, scorer.seed, policy=policy, **settings)  # type: ignore[arg-type]
    if on_start:
        on_start(identity)
    with use_threads(threads):
        clock = time.perf_counter()
        learned = learn_values(policy, max_steps, scorer.seed) if method == "td" else None
        solved = scorer.score(policy, SOLVERS.get(method or "")) if scorer.known and not learned else None
        sample = scorer.sample(policy).sample if sampled or is_samplable(problem) else None
        steps, details = sample.steps if sample else 0, {}
        if learned:
            solution = Solution(learned.values, learned.pairs, math.inf, 0)
            score = Score(learned.value, learned.standard_error, "sampled", solution=solution, sample=sample)
            steps = learned.steps
        elif sampled:
            assert sample
            score = Score.of(sample)._replace(solution=solved and solved.solution)
        else:
            assert solved and solved.solution
            score, details = solved._replace(sample=sample), {"error_bound": solved.solution.error_bound}
        seconds = time.perf_counter() - clock
        best, rules = scorer.optimum(cache_dir), scorer.rules()
    return Result(
        command="evaluate",
        method=chosen,
        identity=identity,
        policy=policy,
        score=score,
        best=best,
        rules=rules,
        seed=scorer.seed,
        simulator_steps=steps,
        seconds=seconds,
        details=details,
    )
