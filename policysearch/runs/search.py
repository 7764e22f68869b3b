"""`search`: optimize a policy on a budget of simulator steps, and score what is recommended."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from policysearch.core.compute import Progress, thread_count, use_threads
from policysearch.core.endings import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.gp_ei import GPEI
from policysearch.runs.results import CurvePoint, Result
from policysearch.runs.scoring import Scorer, check_same_problem
from policysearch.simulation.checkpoint import Checkpoint
from policysearch.simulation.evaluator import Evaluator, step_budget
from policysearch.simulation.rollouts import BudgetSpentError

CURVE_POINTS, FEWEST_POINTS = 40, 8
SAVE_SECONDS, SAVING_SHARE = 1.0, 0.02  # the least time between checkpoints, and the most that they may take of it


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
    checkpoint: Path | None = None,
) -> Result:
    """Search the class of `policy`, starting from it. Scoring is not charged to `max_steps`.

    The same search goes on from where it last wrote the file `checkpoint`.
    """
    optimizer = optimizer or GPEI()
    policy = policy or optimizer.default_policy(problem)
    check_same_problem(problem, policy)
    scorer, budget = Scorer(problem, seed, exact), step_budget(problem, max_steps)
    evaluator = Evaluator(problem, scorer.seed, budget, Checkpoint(checkpoint))
    optimizer.check(start := policy, evaluator)
    with use_threads(threads):
        optimum, rules, monitor = scorer.optimum(cache_dir), scorer.rules(), _Monitor(scorer, evaluator)
        for policy in _recommendations(optimizer, start, evaluator):
            monitor.note(policy)
            if progress:
                progress(evaluator.steps, budget, f"value {monitor.points[-1, 2]:.5g}" if len(monitor.points) else "")
        seconds, score = monitor.seconds, scorer.score(policy)
        details = {"max_steps": budget, "repeatable": not optimizer.asynchronous or thread_count() == 1}
    curve = [CurvePoint(int(steps), *rest) for steps, *rest in monitor.points.tolist() if steps < evaluator.steps]
    curve.append(CurvePoint(evaluator.steps, seconds, *score[:2]))
    figures = score, optimum, rules, scorer.seed, evaluator.steps, seconds
    return Result("search", optimizer.name, policy, *figures, curve, details, evaluator.notes)


class _Monitor:
    """It keeps the optimizer's own time, scores its recommendation now and then, and saves the checkpoint."""

    def __init__(self, scorer: Scorer, evaluator: Evaluator) -> None:
        self.scorer, self.evaluator = scorer, evaluator
        self.points, self.seconds, self.due = np.empty((0, len(CurvePoint._fields))), 0.0, 0.0
        evaluator.checkpoint.keep(self, "points", "seconds", "due")
        self._resumed = time.perf_counter()
        self._save_at = self._resumed + SAVE_SECONDS

    def note(self, policy: Policy) -> None:
        evaluator, now = self.evaluator, time.perf_counter()
        if not evaluator.checkpoint.replaying:
            self.seconds += now - self._resumed
            if evaluator.steps >= self.due:
                self._score(policy)
            if (now := time.perf_counter()) >= self._save_at and 0 < evaluator.steps < 0.98 * evaluator.max_steps:
                evaluator.checkpoint.save()
                self._save_at = now + max(SAVE_SECONDS, (time.perf_counter() - now) / SAVING_SHARE)
        self._resumed = time.perf_counter()

    def _score(self, policy: Policy) -> None:
        """Where that is sampled and costly, there are fewer points."""
        steps, budget = self.evaluator.steps, self.evaluator.max_steps
        self.due = steps + budget / CURVE_POINTS
        with suppress(EndlessError):  # a policy that never ends has no value
            score = self.scorer.glance(policy)
            self.points = np.vstack([self.points, (steps, self.seconds, score.value, score.value_se)])
            if score.sample:
                self.due = max(self.due, steps + min(2 * score.sample.steps, budget / FEWEST_POINTS))


def _recommendations(optimizer: Optimizer, start: Policy, evaluator: Evaluator) -> Iterator[Policy]:
    yield start
    try:
        yield from optimizer.optimize(start, evaluator)
    except BudgetSpentError:
        evaluator.steps = evaluator.max_steps
