"""`search`: optimize a policy on a budget of simulator steps, and score what is recommended."""

import copy
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from policysearch.commands.scoring import Scorer, check_same_problem
from policysearch.core.end_components import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem, ProblemSpec, as_problem
from policysearch.numerics.compute import Progress, available_cores, use_threads
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.gp_ei import GPEI
from policysearch.policies import FixedRule
from policysearch.runs.identity import OnStart, identify
from policysearch.runs.results import CurvePoint, Result, Score, Searched, best_rule
from policysearch.simulation.checkpoint import Checkpoint
from policysearch.simulation.evaluator import Evaluator, step_budget
from policysearch.simulation.rollouts import BudgetSpentError

CURVE_POINTS, FEWEST_POINTS = 40, 8
SAVE_SECONDS, SAVING_SHARE = 1.0, 0.02  # the least time between checkpoints, and the most that they may take of it


def search(
    problem: Problem | ProblemSpec,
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
    on_start: OnStart | None = None,
) -> Result:
    """Search the class of `policy`, starting from it. Scoring is not charged to `max_steps`.

    Where one of the problem's fixed rules is better than what was found, that rule is the result's `policy`, and what
    was found is its `searched`. The same search goes on from where it last wrote the file `checkpoint`.
    """
    problem, optimizer = as_problem(problem), optimizer or GPEI()
    if isinstance(policy, FixedRule) and policy.instead_of:
        policy = policy.instead_of()
    start = policy = policy or optimizer.default_policy(problem)
    check_same_problem(problem, start)
    scorer, budget = Scorer(problem, seed, exact), step_budget(problem, max_steps)
    optimizer.check(start, Evaluator(problem, scorer.seed, budget))
    repeatable = not optimizer.asynchronous or (available_cores() if threads is None else threads) == 1
    settings = {"optimizer": optimizer, "max_steps": budget, "exact": bool(scorer.known)}
    identity = identify("search", problem, scorer.seed, policy=start, repeatable=repeatable, **settings)  # type: ignore[arg-type]
    evaluator = Evaluator(problem, scorer.seed, budget, Checkpoint((on_start and on_start(identity)) or checkpoint))
    with use_threads(threads):
        best = scorer.optimum(cache_dir)
        rules = scorer.rules()
        monitor = _Monitor(scorer, evaluator)
        for policy in _recommendations(optimizer, start, evaluator):
            monitor.note(policy)
            if progress:
                progress(evaluator.steps, budget, monitor.remark())
        (found := copy.copy(policy)).source = None  # it is no longer the policy that was loaded
        searched = Searched(found, scorer.score(found))
    recommended, score = _or_better_rule(searched, rules)
    curve = [CurvePoint(int(steps), *rest) for steps, *rest in monitor.points.tolist() if steps < evaluator.steps]
    curve.append(CurvePoint(evaluator.steps, monitor.seconds, searched.score.value, searched.score.value_se))
    return Result(
        command="search",
        method=optimizer.name,
        identity=identity,
        policy=recommended,
        score=score,
        best=best,
        rules=rules,
        seed=scorer.seed,
        simulator_steps=evaluator.steps,
        seconds=monitor.seconds,
        details={"max_steps": budget, "repeatable": identity.repeatable, "source": start.source},
        searched=searched,
        curve=curve,
        beliefs=evaluator.notes,
    )


def _or_better_rule(searched: Searched, rules: dict[str, Score]) -> tuple[Policy, Score]:
    """On a tie from the start, a rule that is better in the other states wins."""
    if not rules:
        return searched
    name, own = best_rule(rules), searched.score
    lead = rules[name].value - own.value
    if (
        own.solution
        and (solution := rules[name].solution)
        and abs(lead) <= own.solution.error_bound + solution.error_bound
    ):
        lead = (
            float(np.nanmean(solution.values - own.solution.values)) - own.solution.error_bound - solution.error_bound
        )
    if lead <= 0:
        return searched
    rule = FixedRule(searched.policy.problem, name)
    rule.instead_of = lambda: searched.policy
    return rule, rules[name]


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

    def remark(self) -> str:
        """The latest point of the curve."""
        if not len(self.points):
            return ""
        *_, value, error = self.points[-1]
        return f"value {value:.5g}" + (f" (standard error {error:.2g})" if error else "")

    def _score(self, policy: Policy) -> None:
        """Where that is sampled and costly, there are fewer points."""
        steps, budget = self.evaluator.steps, self.evaluator.max_steps
        self.due = steps + budget / CURVE_POINTS
        try:
            score = self.scorer.glance(policy)
        except EndlessError:  # a policy that never ends has no value
            self.due = steps + budget / FEWEST_POINTS
            return
        self.points = np.vstack([self.points, (steps, self.seconds, score.value, score.value_se)])
        if score.sample:
            self.due = max(self.due, steps + min(2 * score.sample.steps, budget / FEWEST_POINTS))


def _recommendations(optimizer: Optimizer, start: Policy, evaluator: Evaluator) -> Iterator[Policy]:
    yield start
    try:
        yield from optimizer.optimize(start, evaluator)
    except BudgetSpentError:
        evaluator.steps = evaluator.max_steps
