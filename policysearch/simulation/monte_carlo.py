"""The Monte Carlo estimate of a policy's value, its interval, and the spread of its outcomes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtrit

from policysearch.core.end_components import EndlessError
from policysearch.core.objective import MAX_HORIZON
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Stream
from policysearch.numerics.compute import Array
from policysearch.simulation.rollouts import Returns, Schedule, Start, sample_returns

TRUNCATION = 1e-6
MAX_EPISODES = 10**8
TRIAL_EPISODES = 2, 50  # that show whether episodes end, before all are run
NEGLIGIBLE_TAIL = 1e-4  # the share of all discounted rewards that may fall in an episode's last quarter
FEWEST_EPISODES = 30  # for an interval where returns have no known limits

Interval = tuple[float, float]


@dataclass(frozen=True)
class Sample:
    returns: Array
    horizon: int
    steps: int
    bias_bound: float | None  # the most that cutting episodes off can move the mean; None where that is not known
    limits: Interval | None  # the least and the most that an episode can return, where that is known

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def standard_error(self) -> float:
        return standard_error(self.returns)

    @property
    def interval(self) -> Interval | None:
        return mean_interval(self.returns, self.limits, self.bias_bound or 0)

    def gain_interval(self, other: "Sample") -> Interval | None:
        """Of this policy's gain over another that met the same episodes."""
        limits = self.limits and (self.limits[0] - self.limits[1], self.limits[1] - self.limits[0])
        return mean_interval(self.returns - other.returns, limits, (self.bias_bound or 0) + (other.bias_bound or 0))

    def summary(self) -> dict[str, Any]:
        """`worst_tenth` is the mean of the worst tenth of the episodes."""
        ordered = np.sort(self.returns)
        low, median, high = np.quantile(ordered, [0.1, 0.5, 0.9])
        return {
            "episodes": len(ordered),
            "horizon": self.horizon,
            "bias_bound": self.bias_bound,
            "missed_chance": min(1.0, 3 / len(ordered)),
            "bounded": self.limits is not None,
            "return_sd": float(ordered.std(ddof=1)),
            "worst_tenth": float(ordered[: -(-len(ordered) // 10)].mean()),
            "return_p10": float(low),
            "return_median": float(median),
            "return_p90": float(high),
        }


def standard_error(values: Array) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def student_margin(values: Array) -> float:
    """Half the width of Student's 95 % interval for the mean."""
    return float(stdtrit(len(values) - 1, 0.975)) * standard_error(values)


def mean_interval(values: Array, limits: Interval | None, bias: float = 0.0) -> Interval | None:
    """A 95 % interval for the mean, or None where the values cannot give one.

    Student's interval knows nothing of events that the sample missed, which may have a chance of 1 - 0.025^(1/n). With
    `limits`, it is widened for such an event at either limit.
    """
    mean, margin = float(values.mean()), student_margin(values) + bias
    if limits is None:
        varies = np.ptp(values) > 1e-12 * abs(mean)
        return (mean - margin, mean + margin) if varies and len(values) >= FEWEST_EPISODES else None
    (least, most), missed = limits, 1 - 0.025 ** (1 / len(values))
    low, high = mean - margin - missed * (mean - least), mean + margin + missed * (most - mean)
    return min(mean, max(low, least)), max(mean, min(high, most))


def is_samplable(problem: Problem) -> bool:
    """Whether its episodes are short enough to be run where nobody has asked for them."""
    return Schedule.of(problem, TRUNCATION).horizon <= 2 * MAX_HORIZON


def default_episodes(problem: Problem) -> int:
    """As many as take a few seconds, to one significant digit."""
    length = problem.usual_length if problem.objective.until_absorption else Schedule.of(problem, TRUNCATION).horizon
    return int(float(f"{np.clip(3e7 / (problem.effort * length), 200, 100_000):.1g}"))


def sample_policy(
    policy: Policy, episodes: int, seed: int, stream: Stream = Stream.SCORING, start: Start | None = None
) -> Sample:
    """Endless episodes stop at an H for which γ^H is negligible, or later while the rewards grow. Others run to their
    end."""
    problem, objective = policy.problem, policy.problem.objective
    first_step = start.step if start else 0
    schedule = Schedule.of(problem, TRUNCATION, first_step=first_step)

    def run(count: int, schedule: Schedule) -> Returns:
        found = sample_returns(policy, range(min(count, episodes)), schedule, seed, stream, start=start)
        if objective.until_absorption and found.longest == schedule.horizon:
            where = f"under {policy.name}, where an episode was still running after {found.longest:,} steps,"
            raise EndlessError.of(where, problem.endless_remedy)
        return found

    for count in TRIAL_EPISODES if objective.until_absorption else ():
        run(count, schedule)
    found = run(episodes, schedule)
    if found.longest < schedule.horizon or objective.horizon:
        return Sample(found.returns, found.longest, found.steps, 0.0, problem.return_range(first_step))
    if (limits := problem.return_range()) is not None:
        bias = objective.discount**found.longest * max(map(abs, limits))
        return Sample(found.returns, found.longest, found.steps, bias, limits)
    if found.tail_share > 10 * NEGLIGIBLE_TAIL:
        schedule = _long_enough(schedule, partial(run, TRIAL_EPISODES[1]), policy.name)
        found = run(episodes, schedule)
    return Sample(found.returns, found.longest, found.steps, None, None)


def _long_enough(schedule: Schedule, run: Callable[[Schedule], Returns], policy: str) -> Schedule:
    """Double the horizon until the last quarter of an episode adds next to nothing."""
    trial = run(schedule)
    while True:
        schedule, before = replace(schedule, horizon=2 * schedule.horizon), trial.tail
        trial = run(schedule)
        if trial.tail_share <= NEGLIGIBLE_TAIL:
            return schedule
        if trial.tail >= 1.99 * before > 0 or schedule.horizon > MAX_HORIZON:  # a quarter now has twice the steps
            raise EndlessError(
                f"Under {policy} the rewards grow as fast as the discount shrinks them, so their sum has no limit; "
                "lower problem.discount, set problem.horizon, or cap the growth."
            )
