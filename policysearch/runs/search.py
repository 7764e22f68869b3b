"""`search`: optimize a policy on a budget of simulator steps, and score what is recommended."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from policysearch.core.compute import use_threads
from policysearch.core.endings import EndlessError
from policysearch.core.errors import check_count
from policysearch.core.policy import ParametricPolicy, Policy
from policysearch.core.problem import Problem
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.gp_ei import GPEI
from policysearch.policies import default_policy
from policysearch.runs.results import CurvePoint, Result
from policysearch.runs.scoring import Scorer, check_same_problem
from policysearch.simulation.evaluator import Evaluator
from policysearch.simulation.rollouts import BudgetSpentError

DEFAULT_STEPS = 50_000_000
CURVE_POINTS = 40
Progress = Callable[[int, int, str], None]  # told the work done, the work in all, and a remark


def default_steps(problem: Problem) -> int:
    """About a minute of simulation, to one significant digit."""
    return int(float(f"{DEFAULT_STEPS / problem.effort:.1g}"))


def search(
    problem: Problem,
    policy: Policy | None = None,
    optimizer: Optimizer | None = None,
    *,
    max_steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    exact: bool | None = None,
    cache_dir: str | Path | None = None,
    progress: Progress | None = None,
) -> Result:
    """Search the class of `policy`, starting from it. Scoring is not charged to `max_steps`."""
    optimizer = optimizer or GPEI()
    policy = policy or default_policy(problem, optimizer.needs_gradients)
    check_same_problem(problem, policy)
    scorer = Scorer(problem, seed, exact)
    budget = check_count("max_steps", default_steps(problem) if max_steps is None else max_steps)
    evaluator = Evaluator(problem, scorer.seed, budget)
    start = optimizer.check(policy, evaluator)
    with use_threads(threads):
        if progress:
            progress(0, budget, "preparing")
        optimum, rules = scorer.optimum(cache_dir), scorer.rules()
        curve: list[CurvePoint] = []
        clock, due = time.perf_counter(), 0.0
        for policy in _recommendations(optimizer, start, evaluator):
            if evaluator.steps >= due:
                seconds, due = time.perf_counter() - clock, evaluator.steps + budget / CURVE_POINTS
                with suppress(EndlessError):  # a policy that never ends has no value
                    curve.append(CurvePoint(evaluator.steps, seconds, *scorer.glance(policy)[:2]))
                clock = time.perf_counter() - seconds
            if progress:
                progress(evaluator.steps, budget, f"value {curve[-1].value:.5g}" if curve else "")
        seconds = time.perf_counter() - clock
        score = scorer.score(policy)
    curve = [point for point in curve if point.simulator_steps < evaluator.steps]
    curve.append(CurvePoint(evaluator.steps, seconds, *score[:2]))
    details = {"max_steps": budget}
    return Result(
        "search", optimizer.name, policy, score, optimum, rules, scorer.seed, evaluator.steps, seconds, curve, details
    )


def _recommendations(optimizer: Optimizer, start: ParametricPolicy, evaluator: Evaluator) -> Iterator[Policy]:
    policy: Policy = start
    yield policy
    try:
        evaluator.calibrate(start)
        for policy in optimizer.optimize(start, evaluator):
            yield policy
    except BudgetSpentError:
        evaluator.steps = evaluator.max_steps
