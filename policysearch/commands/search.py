"""`search`: optimize a policy on a budget of simulator steps, and score what is recommended."""

import copy
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from policysearch.commands.rule_worth import worth_of_rules
from policysearch.commands.scoring import LARGEST_SEED, Scorer, looks_too_risky, pose_with, runs_of
from policysearch.commands.within_limit import best_within_limit, penalty_for, refuse_limit
from policysearch.core.costly import CostlyProblem
from policysearch.core.end_components import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem, ProblemSpec, as_problem
from policysearch.core.risk import RiskLimit
from policysearch.errors import check_count
from policysearch.numerics.compute import Progress, available_cores, use_threads
from policysearch.optimizers.auto import AutoOptimizer
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.shortlist import SHORTLIST_SHARE, shortlist
from policysearch.policies import FixedRule
from policysearch.runs.identity import OnStart, identify
from policysearch.runs.results import CurvePoint, Result, Score, Searched, best_rule
from policysearch.simulation.checkpoint import Checkpoint
from policysearch.simulation.evaluator import Evaluator, step_budget
from policysearch.simulation.rollouts import BudgetSpentError

SCORING_SEED = 0  # every search of a problem is scored on the same episodes, so that their values can be compared
CURVE_POINTS = 40  # on the learning curve
FEWEST_POINTS = 8  # where scoring is costly
SAVE_SECONDS = 1.0  # the least time between checkpoints
SAVING_SHARE = 0.02  # the most of the time that saving them may take


def search(
    problem: Problem | ProblemSpec,
    policy: Policy | None = None,
    optimizer: Optimizer | None = None,
    *,
    objective: str | None = None,
    risk: RiskLimit | None = None,
    max_steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    exact: bool | None = None,
    cache_dir: str | Path | None = None,
    progress: Progress | None = None,
    announce: Callable[[str], None] = lambda _: None,
    checkpoint: Path | None = None,
    on_start: OnStart | None = None,
) -> Result:
    """Search the class of `policy`, starting from it. Scoring is not charged to `max_steps`.

    Where one of the problem's fixed rules is better than what was found, that rule is the result's `policy`, and what
    was found is its `searched`.

    Args:
        policy: by default, one that suits the problem and the optimizer.
        optimizer: by default, one that suits the policy.
        objective: "average" for the reward per step in the long run, in place of the problem's discount and horizon.
        risk: a limit that the recommended policy is within: exactly, or with 95 % confidence on new episodes.
        max_steps: the budget of simulator steps; by default 50 million, or fewer where a step is slow. For a program
            it counts runs, and is 200 by default.
        episodes: on which a sampled score rests; by default as many as take a few seconds.
        threads: by default, one for each core.
        exact: True to insist on exact scores, False to sample them, and None for whichever suits.
        cache_dir: where the optimal solution is kept between runs.
        progress: told the steps spent, the budget and the latest score.
        announce: told beforehand how often a program will be run.
        checkpoint: a file that is written now and then. The same search goes on from where it last wrote it.
        on_start: told the run's identity before the work starts. A path that it returns replaces `checkpoint`.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, ps.Linear(problem), ps.RandomSearch(evaluations=10), max_steps=20_000)
    >>> round(result.value, 3), round(result.optimum, 3)
    (9.0, 9.0)
    >>> result.simulator_steps <= 20_000
    True
    """
    problem = as_problem(problem)
    optimizer = optimizer or AutoOptimizer()
    start = _starting_policy(problem, policy, optimizer)
    problem, start = pose_with(start, problem, objective, risk)
    optimizer = optimizer.choose(start)
    seed = check_count("seed", seed, 0, LARGEST_SEED)
    scorer = Scorer(problem, SCORING_SEED, exact, episodes)
    penalty = penalty_for(scorer)
    budget = step_budget(problem, max_steps)
    optimizer.check(start, Evaluator(problem, seed, budget))
    identity = identify(
        "search",
        problem,
        seed,
        policy=start,
        repeatable=_is_repeatable(optimizer, threads),
        optimizer=optimizer,
        max_steps=budget,
        episodes=episodes if scorer.known else scorer.episodes,
        exact=bool(scorer.known),
    )
    if on_start:
        checkpoint = on_start(identity) or checkpoint
    if not problem.repeatable and (optimizer.follows_states or start.wants_visits):
        checkpoint = None  # its episodes would now lead to other candidates than those whose returns were kept
    evaluator = Evaluator(problem, seed, budget, Checkpoint(checkpoint))
    evaluator.penalty = penalty
    if isinstance(problem, CostlyProblem):
        announce(f"The search takes up to {budget:,} runs. Its result is then scored on {scorer.episodes:,} more.")
    runs_of(problem, "earlier")  # which are no part of this search

    with use_threads(threads):
        best = scorer.optimum(cache_dir)
        rules = scorer.rules()
        monitor = _Monitor(scorer, evaluator)
        with evaluator.reserving(SHORTLIST_SHARE if penalty else 0):
            for latest in _recommendations(optimizer, start, evaluator):
                monitor.record(latest)
                if progress:
                    progress(evaluator.steps, budget, monitor.remark())
        finalists = shortlist(start, latest, optimizer, evaluator) if penalty else [latest]
        monitor.stop()
        runs = runs_of(problem, "search")
        searched, unproved = best_within_limit([_as_found(each) for each in finalists], scorer)
        runs += runs_of(problem, "scoring")
        recommended, score = _or_better_rule(searched, rules)
        rule_worths = worth_of_rules(recommended, scorer)
    details: dict[str, object] = {"max_steps": budget, "repeatable": identity.repeatable, "source": start.source}
    if unproved and unproved.risk:
        details |= {"unproved_value": unproved.value, "unproved_risk": unproved.risk.value}
    if problem.objective.long_run:
        details["search_horizon"] = evaluator.schedule.horizon
    return Result(
        command="search",
        method=optimizer.name,
        identity=identity,
        policy=recommended,
        score=score,
        best=best,
        rules=rules,
        seed=seed,
        simulator_steps=evaluator.steps,
        seconds=monitor.seconds,
        details=details,
        searched=searched,
        curve=monitor.curve(searched.score),
        beliefs=evaluator.notes,
        rule_worths=rule_worths,
        runs=runs,
    )


def _starting_policy(problem: Problem, policy: Policy | None, optimizer: Optimizer) -> Policy:
    """If an earlier search recommended a fixed rule, this one goes on from what that search itself found."""
    if isinstance(policy, FixedRule) and policy.instead_of:
        policy = policy.instead_of()
    return policy or optimizer.default_policy(problem)


def _as_found(policy: Policy) -> Policy:
    found = copy.copy(policy)
    found.source = None  # it is no longer the policy that was loaded
    return found


def _is_repeatable(optimizer: Optimizer, threads: int | None) -> bool:
    if threads is None:
        threads = available_cores()
    return not optimizer.asynchronous or threads == 1


def _recommendations(optimizer: Optimizer, start: Policy, evaluator: Evaluator) -> Iterator[Policy]:
    """The start, and then the optimizer's, until it finishes or the budget runs out in the middle of an episode."""
    yield start
    try:
        yield from optimizer.optimize(evaluator.fit(start), evaluator)
    except BudgetSpentError:
        evaluator.steps = evaluator.max_steps


def _or_better_rule(searched: Searched, rules: dict[str, Score]) -> tuple[Policy, Score]:
    """What the search found, or the best fixed rule if that is better. Either counts only within any limit on risk."""
    name = best_rule(rules)
    if name is None and not searched.score.counts:
        raise refuse_limit(searched, rules)
    if name is None or (searched.score.counts and _lead(rules[name], searched.score) <= 0):
        return searched
    rule = FixedRule(searched.policy.problem, name)
    rule.instead_of = lambda: searched.policy
    return rule, rules[name]


def _lead(score: Score, other: Score) -> float:
    """How much better `score` is. Where exact values tie from the start, the mean over all states decides."""
    lead = score.value - other.value
    if not (score.solution and other.solution):
        return lead
    is_tie = abs(lead) <= other.solution.error_bound + score.solution.error_bound
    if not is_tie:
        return lead
    mean_lead = float(np.nanmean(score.solution.values - other.solution.values))
    return mean_lead - other.solution.error_bound - score.solution.error_bound


class _Monitor:
    """Between an optimizer's updates, it keeps the time, adds to the learning curve and saves the checkpoint.

    Attributes:
        points: a row for each `CurvePoint`. It is an array so that the checkpoint can keep it.
        seconds: the optimizer's own time, without that of scoring and saving.
        next_score_at: in simulator steps.
    """

    def __init__(self, scorer: Scorer, evaluator: Evaluator) -> None:
        self.scorer = scorer
        self.evaluator = evaluator
        self.points = np.empty((0, len(CurvePoint._fields)))
        self.seconds = 0.0
        self.next_score_at = np.inf if isinstance(scorer.problem, CostlyProblem) else 0.0
        evaluator.checkpoint.keep(self, "points", "seconds", "next_score_at")
        self._running_since = time.perf_counter()
        self._next_save_time = self._running_since + SAVE_SECONDS

    def record(self, policy: Policy) -> None:
        """Take in the optimizer's latest recommendation."""
        if not self.evaluator.checkpoint.replaying:  # what is replayed was recorded before the interruption
            self.seconds += time.perf_counter() - self._running_since
            if self.evaluator.steps >= self.next_score_at:
                self._add_point(policy)
            self._save_if_due()
        self._running_since = time.perf_counter()

    def stop(self) -> None:
        """Count the time since the last recommendation."""
        self.seconds += time.perf_counter() - self._running_since

    def remark(self) -> str:
        """The latest point of the curve, in words."""
        if not len(self.points):
            return ""
        latest = CurvePoint(*self.points[-1])
        if latest.value_se:
            return f"value {latest.value:.5g} (standard error {latest.value_se:.2g})"
        return f"value {latest.value:.5g}"

    def curve(self, final: Score) -> list[CurvePoint]:
        """The learning curve, which ends on the final score."""
        all_steps = self.evaluator.steps
        curve = []
        for steps, seconds, value, value_se in self.points.tolist():
            if steps < all_steps:
                curve.append(CurvePoint(int(steps), seconds, value, value_se))
        curve.append(CurvePoint(all_steps, self.seconds, final.value, final.value_se))
        return curve

    def _add_point(self, policy: Policy) -> None:
        """Score the policy, and set when the next is due. That is later where sampling it was costly."""
        steps = self.evaluator.steps
        gap = self.evaluator.max_steps / CURVE_POINTS
        longest_gap = self.evaluator.max_steps / FEWEST_POINTS
        try:
            score = self.scorer.quick_score(policy)
        except EndlessError:  # a policy that never ends has no value
            self.next_score_at = steps + longest_gap
            return
        if not looks_too_risky(score):
            self.points = np.vstack([self.points, (steps, self.seconds, score.value, score.value_se)])
        if score.sample:
            gap = max(gap, min(2 * score.sample.steps, longest_gap))
        self.next_score_at = steps + gap

    def _save_if_due(self) -> None:
        now = time.perf_counter()
        under_way = 0 < self.evaluator.steps < 0.98 * self.evaluator.max_steps
        if under_way and now >= self._next_save_time:
            self.evaluator.checkpoint.save()
            saving_seconds = time.perf_counter() - now
            self._next_save_time = now + max(SAVE_SECONDS, saving_seconds / SAVING_SHARE)
