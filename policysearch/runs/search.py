"""`search`: optimize a policy on a budget of simulator steps, and score what is recommended."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from policysearch.core.compute import Progress, use_threads
from policysearch.core.endings import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.gp_ei import GPEI
from policysearch.runs.results import CurvePoint, Result
from policysearch.runs.scoring import Scorer, check_same_problem
from policysearch.simulation.evaluator import Evaluator, step_budget
from policysearch.simulation.rollouts import BudgetSpentError

CURVE_POINTS = 40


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
    policy = policy or optimizer.default_policy(problem)
    check_same_problem(problem, policy)
    scorer = Scorer(problem, seed, exact)
    budget = step_budget(problem, max_steps)
    evaluator = Evaluator(problem, scorer.seed, budget)
    optimizer.check(start := policy, evaluator)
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
        score, details = scorer.score(policy), {"max_steps": budget, "repeatable": optimizer.repeats_exactly()}
    curve = [point for point in curve if point.simulator_steps < evaluator.steps]
    curve.append(CurvePoint(evaluator.steps, seconds, *score[:2]))
    return Result(
        "search", optimizer.name, policy, score, optimum, rules, scorer.seed, evaluator.steps, seconds, curve, details
    )


def _recommendations(optimizer: Optimizer, start: Policy, evaluator: Evaluator) -> Iterator[Policy]:
    yield start
    try:
        yield from optimizer.optimize(start, evaluator)
    except BudgetSpentError:
        evaluator.steps = evaluator.max_steps
