"""`evaluate`: a policy's value, and the spread of its outcomes."""

import math
import time
from pathlib import Path
from typing import Any, NamedTuple

from policysearch.commands.rule_worth import worth_of_rules
from policysearch.commands.scoring import Scorer, pose_with, runs_of
from policysearch.core.policy import Policy
from policysearch.core.posing import without_risk
from policysearch.core.problem import Problem, ProblemSpec, as_problem
from policysearch.core.risk import RiskLimit
from policysearch.errors import NoAnswerError, PolicySearchError, check_choice
from policysearch.numerics.compute import use_threads
from policysearch.planning.iteration import PolicyIteration, ValueIteration
from policysearch.planning.solution import Solution
from policysearch.planning.solver import Solver
from policysearch.policies import FixedRule
from policysearch.runs.identity import OnStart, identify
from policysearch.runs.results import Result, Score
from policysearch.simulation.monte_carlo import Sample, is_samplable
from policysearch.simulation.temporal_difference import learn_values

SOLVERS = {"iteration": ValueIteration(), "linear_system": PolicyIteration()}  # which, on a chain, just evaluate
METHODS = ("monte_carlo", "td", *SOLVERS)


class _Evaluation(NamedTuple):
    score: Score
    simulator_steps: int
    details: dict[str, Any]


def evaluate(
    problem: Problem | ProblemSpec,
    policy: Policy | None = None,
    *,
    objective: str | None = None,
    risk: RiskLimit | None = None,
    method: str | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    exact: bool | None = None,
    cache_dir: str | Path | None = None,
    on_start: OnStart | None = None,
) -> Result:
    """A policy's expected return from the start. The spread of returns is sampled too, unless episodes are too long.

    Args:
        policy: by default, the problem's rule of thumb.
        objective: "average" for the reward per step in the long run, in place of the problem's discount and horizon.
        risk: the policy's risk is given beside this limit, and the optimum is that within it.
        method: "monte_carlo", "td", or the exact "iteration" or "linear_system". With None, the value is exact where
            that is cheap, unless `episodes` is given.
        episodes: how many to sample.
        max_steps: the budget of "td".
        threads: by default, one for each core.
        exact: True to insist on exact values, False to sample, and None for whichever suits.
        cache_dir: where the optimal solution is kept between runs.
        on_start: told the run's identity before the work starts.

    A site that earns 1 a year, and is lost with a chance of a half each year, is worth 1 / (1 - 0.8 × 0.5):

    >>> problem = ps.from_arrays({"wait": [[1, 0], [0.5, 0.5]]}, rewards=[0, 1], discount=0.8, start=1)
    >>> round(ps.evaluate(problem, ps.Table(problem), method="linear_system").value, 3)
    1.667
    >>> sampled = ps.evaluate(problem, ps.Table(problem), episodes=1000)
    >>> abs(sampled.value - 1.667) < 4 * sampled.value_se
    True
    """
    problem = as_problem(problem)
    policy = policy or FixedRule(problem)
    problem, policy = pose_with(policy, problem, objective, risk)
    _check_settings(problem, method, episodes=episodes, max_steps=max_steps, exact=exact)
    if method in SOLVERS:
        exact = True
    scorer = Scorer(problem, seed, exact, episodes)
    sampled = method == "monte_carlo" or episodes is not None or not scorer.known
    if method is None:
        method = "monte_carlo" if sampled else "exact"
    identity = identify(
        "evaluate",
        problem,
        scorer.seed,
        policy=policy,
        method=method,
        episodes=scorer.episodes,
        exact=bool(scorer.known),
        max_steps=max_steps,
    )
    if on_start:
        on_start(identity)
    runs_of(problem, "earlier")  # which are no part of this evaluation

    with use_threads(threads):
        started = time.perf_counter()
        if method == "td":
            evaluation = _by_temporal_differences(scorer, policy, max_steps, must_sample=sampled)
        elif method == "monte_carlo":
            evaluation = _by_monte_carlo(scorer, policy)
        else:
            evaluation = _exactly(scorer, policy, SOLVERS.get(method))
        seconds = time.perf_counter() - started
        best = None
        try:
            best = scorer.optimum(cache_dir)
        except NoAnswerError as error:  # the policy's own figures still stand
            evaluation.details["no_optimum"] = str(error)
        rules = scorer.rules()
        rule_worths = worth_of_rules(policy, scorer)
    return Result(
        command="evaluate",
        method=method,
        identity=identity,
        policy=policy,
        score=evaluation.score,
        best=best,
        rules=rules,
        seed=scorer.seed,
        simulator_steps=evaluation.simulator_steps,
        seconds=seconds,
        details=evaluation.details,
        rule_worths=rule_worths,
        runs=runs_of(problem, "scoring"),
    )


def _check_settings(
    problem: Problem, method: str | None, *, episodes: int | None, max_steps: int | None, exact: bool | None
) -> None:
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


def _exactly(scorer: Scorer, policy: Policy, solver: Solver | None) -> _Evaluation:
    score = scorer.score(policy, solver)
    assert score.solution
    sample = _sample_spread(scorer, policy)
    return _Evaluation(
        score=score._replace(sample=sample),
        simulator_steps=sample.steps if sample else 0,
        details={"error_bound": score.solution.error_bound},
    )


def _by_monte_carlo(scorer: Scorer, policy: Policy) -> _Evaluation:
    """The value of each state is still exact, where it can be."""
    score = scorer.sample(policy)
    if scorer.known:
        score = score._replace(solution=scorer.score(policy).solution)
    assert score.sample
    return _Evaluation(score, simulator_steps=score.sample.steps, details={})


def _by_temporal_differences(scorer: Scorer, policy: Policy, max_steps: int | None, must_sample: bool) -> _Evaluation:
    learned = learn_values(policy, max_steps, scorer.seed)
    sample = scorer.sample(policy).sample if must_sample else _sample_spread(scorer, policy)
    solution = Solution(learned.values, learned.pairs, error_bound=math.inf, iterations=0)
    score = Score(learned.value, learned.standard_error, "sampled", solution=solution, sample=sample)
    return _Evaluation(score, simulator_steps=learned.steps, details={})


def _sample_spread(scorer: Scorer, policy: Policy) -> Sample | None:
    """Episodes that only show the spread of outcomes, and so are left out if they are too long."""
    if not is_samplable(scorer.problem):
        return None
    return scorer.sample(without_risk(policy)).sample  # the risk is computed
