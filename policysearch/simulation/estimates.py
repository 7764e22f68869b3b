"""The Monte Carlo estimate of a policy's value, and the spread of its outcomes."""

from dataclasses import dataclass

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.endings import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Stream
from policysearch.simulation.rollouts import Schedule, sample_returns

TRUNCATION = 1e-6
MAX_EPISODES = 10**8
TRIAL_EPISODES = 50  # where they run until they end


@dataclass(frozen=True)
class Sample:
    returns: Array
    horizon: int
    steps: int
    bias_bound: float  # the most that cutting episodes off at the horizon can move the mean

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def standard_error(self) -> float:
        return standard_error(self.returns)

    def summary(self) -> dict[str, float]:
        """`worst_tenth` is the mean of the worst tenth of the episodes."""
        ordered = np.sort(self.returns)
        low, median, high = np.quantile(ordered, [0.1, 0.5, 0.9])
        return {
            "episodes": len(ordered),
            "horizon": self.horizon,
            "bias_bound": self.bias_bound,
            "return_sd": float(ordered.std(ddof=1)),
            "worst_tenth": float(ordered[: -(-len(ordered) // 10)].mean()),
            "return_p10": float(low),
            "return_median": float(median),
            "return_p90": float(high),
        }


def standard_error(values: Array) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def default_episodes(problem: Problem) -> int:
    """As many as take a few seconds, to one significant digit."""
    length = problem.usual_length if problem.objective.until_absorption else Schedule.of(problem, TRUNCATION).horizon
    return int(float(f"{np.clip(3e7 / (problem.effort * length), 200, 100_000):.1g}"))


def sample_policy(policy: Policy, episodes: int, seed: int, stream: Stream = Stream.SCORING) -> Sample:
    """Endless episodes stop at an H for which γ^H R_max / (1 - γ), the most that the rest could add, is
    negligible. Others run to their end."""
    problem, objective = policy.problem, policy.problem.objective
    schedule = Schedule.of(problem, TRUNCATION)
    for count in [min(episodes, TRIAL_EPISODES)] * objective.until_absorption + [episodes]:
        returns, steps, longest = sample_returns(policy, range(count), schedule, seed, stream)
        if objective.until_absorption and longest == schedule.horizon:
            raise EndlessError(f"under {policy.name}, where an episode was still running after {longest:,} steps,")
    cut_off = longest == schedule.horizon and not objective.horizon
    bias = objective.discount**longest * problem.reward_bound / (1 - objective.discount) if cut_off else 0.0
    return Sample(returns, longest, steps, bias)
