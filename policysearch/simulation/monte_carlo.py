"""The Monte Carlo estimate of a policy's value, its interval, and the spread of its outcomes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtrit

from policysearch.core.costly import CostlyProblem
from policysearch.core.end_components import EndlessError
from policysearch.core.objective import MAX_HORIZON
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Stream
from policysearch.core.risk import RiskLimit
from policysearch.numerics.compute import Array
from policysearch.simulation.long_run import has_settled, longest_episode, until_settled
from policysearch.simulation.returns import Returns, sample_returns
from policysearch.simulation.rollouts import Schedule, Start

TRUNCATION = 1e-6  # γ^H at the step H where endless episodes are cut off
MAX_EPISODES = 10**8
TRIAL_EPISODES = (2, 50)  # that show whether episodes end, before all are run
NEGLIGIBLE_TAIL = 1e-4  # the share of all discounted rewards that may fall in an episode's last quarter
FEWEST_EPISODES = 30  # for an interval where returns have no known limits
TAIL = 0.025  # on each side of a 95 % interval
LONG_RUN_TRIAL = 100  # episodes that show roughly how long the others must be
EVENTS_AT_LIMIT = 200  # that the episodes would see, if there are to be enough to prove a risk within it
PARTS = 40  # of a sample, whose means are stored

Interval = tuple[float, float]


@dataclass(frozen=True)
class Sample:
    """The returns of a policy's episodes.

    Attributes:
        returns: (episodes,).
        horizon: the steps in the longest episode.
        steps: in all of them.
        bias_bound: the most that cutting episodes off can move the mean; None where that is not known.
        limits: the least and the most that an episode can return, where that is known.
        seed: of the episodes.
        risk_limit, risks: where the problem has one, and (episodes,) each one's own risk.
        drift, settled: for an average reward, how much the mean still changed, and whether luck explains that.
    """

    returns: Array
    horizon: int
    steps: int
    bias_bound: float | None
    limits: Interval | None
    seed: int = 0
    risk_limit: RiskLimit | None = None
    risks: Array | None = None
    drift: float = 0.0
    settled: bool | None = None

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def standard_error(self) -> float:
        return standard_error(self.returns)

    @property
    def interval(self) -> Interval | None:
        return None if self.settled is False else mean_interval(self.returns, self.limits, self._bias)

    @property
    def _bias(self) -> float:
        return (self.bias_bound or 0) + abs(self.drift)

    def gain_interval(self, other: "Sample") -> Interval | None:
        """Of this policy's gain over another that met the same episodes."""
        if False in (self.settled, other.settled):
            return None
        limits = None
        if self.limits:
            least, most = self.limits
            limits = (least - most, most - least)
        return mean_interval(self.returns - other.returns, limits, self._bias + other._bias)

    def for_pairing(self) -> dict[str, Any]:
        """The entries in result.json by which another run on the same episodes can be compared with this one."""
        parts = np.array_split(self.returns, min(PARTS, len(self.returns)))
        return {"scoring_seed": self.seed, "part_means": [float(part.mean()) for part in parts]}

    def summary(self) -> dict[str, Any]:
        """The sample's entries in result.json.

        `worst_tenth` is the mean of the worst tenth of the episodes. `missed_chance` is the rule of three: at 95 %,
        an event that no episode met has a chance of at most 3 / n.
        """
        ordered = np.sort(self.returns)
        low, median, high = np.quantile(ordered, [0.1, 0.5, 0.9])
        tenth = math.ceil(len(ordered) / 10)
        return {
            "episodes": len(ordered),
            "horizon": self.horizon,
            "bias_bound": self.bias_bound,
            "missed_chance": min(1.0, 3 / len(ordered)),
            "bounded": self.limits is not None,
            "return_sd": float(ordered.std(ddof=1)),
            "worst_tenth": float(ordered[:tenth].mean()),
            "return_p10": float(low),
            "return_median": float(median),
            "return_p90": float(high),
            **({} if self.settled is None else {"long_run_reached": self.settled}),
        }


def standard_error(values: Array) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def student_margin(values: Array) -> float:
    """Half the width of Student's 95 % interval for the mean."""
    return float(stdtrit(len(values) - 1, 1 - TAIL)) * standard_error(values)


def upper_margin(spread: float, episodes: int) -> float:
    """About how far `mean_interval` will reach above a mean risk, whose episodes have this standard deviation."""
    return 1.96 * spread / math.sqrt(episodes) - math.log(TAIL) / episodes


def mean_interval(values: Array, limits: Interval | None, bias: float = 0.0) -> Interval | None:
    """A 95 % interval for the mean, or None where the values cannot give one.

    Student's interval knows nothing of events that the sample missed, which may have a chance of 1 - 0.025^(1/n). With
    `limits`, it is widened for such an event at either limit.

    Args:
        limits: the least and the most that a value can be, if known.
        bias: a bound on the values' bias, which is added to each side.
    """
    mean = float(values.mean())
    margin = student_margin(values) + bias
    if limits is None:
        varies = np.ptp(values) > 1e-12 * abs(mean)
        if varies and len(values) >= FEWEST_EPISODES:
            return mean - margin, mean + margin
        return None

    least, most = limits
    missed_chance = 1 - TAIL ** (1 / len(values))
    low = max(mean - margin - missed_chance * (mean - least), least)
    high = min(mean + margin + missed_chance * (most - mean), most)
    return min(mean, low), max(mean, high)


def is_samplable(problem: Problem) -> bool:
    """Whether its episodes are short enough to be run where nobody has asked for them."""
    return Schedule.of(problem, TRUNCATION).horizon <= 2 * MAX_HORIZON


def default_episodes(problem: Problem) -> int:
    """As many as take a few seconds, to one significant digit."""
    if isinstance(problem, CostlyProblem):
        return problem.scoring_runs
    length = problem.usual_length if problem.objective.until_absorption else Schedule.of(problem, TRUNCATION).horizon
    if problem.objective.long_run:
        length *= 4  # as they may have to be made longer
    episodes = np.clip(3e7 / (problem.effort * length), 200, 100_000)
    if problem.risk_event and problem.risk_event.risk.limit:
        episodes = np.clip(EVENTS_AT_LIMIT / problem.risk_event.risk.limit, episodes, 10 * episodes)
    return int(float(f"{episodes:.1g}"))


def sample_policy(
    policy: Policy, episodes: int, seed: int, stream: Stream = Stream.SCORING, start: Start | None = None
) -> Sample:
    """The returns of so many episodes, from `start` or else from the problem's own.

    Endless episodes stop at an H for which γ^H is negligible, or later while the rewards grow. Others run to their end.
    For an average reward they run until it has settled.

    Raises:
        EndlessError: if the policy has no finite value.
    """
    problem = policy.problem
    objective = problem.objective
    first_step = start.step if start else 0
    schedule = Schedule.of(problem, TRUNCATION, first_step=first_step)

    def run(count: int, schedule: Schedule) -> Returns:
        found = sample_returns(policy, range(min(count, episodes)), schedule, seed, stream, start=start)
        if objective.until_absorption and found.longest == schedule.horizon:
            where = f"under {policy.name}, where an episode was still running after {found.longest:,} steps,"
            raise EndlessError.of(where, problem.endless_remedy)
        return found

    def as_sample(found: Returns, bias_bound: float | None, limits: Interval | None) -> Sample:
        sample = Sample(found.returns, found.longest, found.steps, bias_bound=bias_bound, limits=limits, seed=seed)
        event = problem.risk_event
        return replace(sample, risk_limit=event.risk, risks=found.risks) if event else sample

    if objective.long_run:
        found, schedule = until_settled(partial(run, LONG_RUN_TRIAL), schedule, longest_episode(problem))
        if episodes > LONG_RUN_TRIAL:
            found, schedule = until_settled(partial(run, episodes), schedule, longest_episode(problem))
        sample = as_sample(found, bias_bound=None, limits=problem.return_range())
        return replace(sample, drift=float(found.drifts.mean()), settled=has_settled(found))

    if objective.until_absorption:
        for count in TRIAL_EPISODES:
            run(count, schedule)
    found = run(episodes, schedule)

    all_ended = found.longest < schedule.horizon or objective.horizon
    if all_ended:
        return as_sample(found, bias_bound=0.0, limits=problem.return_range(first_step))

    limits = problem.return_range()
    if limits is not None:
        largest_return = max(map(abs, limits))
        return as_sample(found, bias_bound=objective.discount**found.longest * largest_return, limits=limits)

    # Nothing bounds the rewards that were cut off, so judge them by those of the last quarter.
    if found.tail_share > 10 * NEGLIGIBLE_TAIL:
        schedule = _long_enough(schedule, partial(run, TRIAL_EPISODES[-1]), policy.name)
        found = run(episodes, schedule)
    return as_sample(found, bias_bound=None, limits=None)


def _long_enough(schedule: Schedule, run: Callable[[Schedule], Returns], policy_name: str) -> Schedule:
    """Double the horizon until the last quarter of an episode adds next to nothing."""
    trial = run(schedule)
    while True:
        previous_tail = trial.tail
        schedule = replace(schedule, horizon=2 * schedule.horizon)
        trial = run(schedule)
        if trial.tail_share <= NEGLIGIBLE_TAIL:
            return schedule
        # A quarter now has twice the steps, so its sum doubles if the discounted rewards do not shrink.
        not_shrinking = previous_tail > 0 and trial.tail >= 1.99 * previous_tail
        if not_shrinking or schedule.horizon > MAX_HORIZON:
            raise EndlessError(
                f"Under {policy_name} the rewards grow as fast as the discount shrinks them, so their sum has no "
                "limit; lower problem.discount, set problem.horizon, or cap the growth."
            )
