"""What to expect from a surveyed state under a policy."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd

from policysearch.commands.advise.improvement import Improvement, RuleThenPolicy, first_actions
from policysearch.core.end_components import EndlessError
from policysearch.core.levers import Levers
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.numerics.compute import Array
from policysearch.simulation.monte_carlo import is_samplable, sample_policy
from policysearch.simulation.rollouts import Schedule, Start, actor, unroll

STEPS_DRAWN = 20
MOST_MEASURES = 5


def outcome_table(
    policy: Policy, improvements: Sequence[Improvement | None], surveyed: Start, lines: list[int], episodes: int
) -> tuple[pd.DataFrame, list[str], dict[str, Array]]:
    """The table of what to expect; and for the figure, the names of the measures and the first state's paths."""
    problem = policy.problem
    measures = list(_measures(problem, surveyed.states, first_actions(policy, surveyed)))
    is_last = surveyed.step + 1 == problem.objective.horizon
    headings = [f"{name}, next step" for name in measures]
    headings.append("reward now, with any terminal reward" if is_last else "reward now")

    rows = []
    paths = {}
    for row, (line, improvement) in enumerate(zip(lines, improvements, strict=True)):
        compared = {"the advice": improvement.policy} if improvement else {}
        compared |= {"this policy": policy, _idle_name(problem): RuleThenPolicy(problem.idle_rule(), np.inf, policy)}
        for name, candidate in compared.items():
            path = _path(candidate, surveyed.only(row), episodes)
            next_step = dict(zip(headings, path[1, 0], strict=True))
            value, margin = _value(candidate, surveyed.only(row), episodes)
            rows.append({"line": line, "under": name, **next_step, "value": value, "± (95 %)": margin})
            if row == 0:
                paths[name] = path
    return pd.DataFrame(rows), [*measures, "discounted reward so far"], paths


def _idle_name(problem: Problem) -> str:
    """A model that does not say which action does nothing has the first that it allows, under that action's name."""
    space = problem.actions
    if isinstance(space, Levers) and space.idle_settings is None:
        return problem.describe_rule("lowest")
    if not space.exclusive or space.idle is not None:
        return "doing nothing"
    return f"always {space.options[0]}" if problem.always_allows(0) else f"{space.options[0]} where allowed"


def _measures(problem: Problem, states: Array, actions: Array) -> Mapping[str, Array]:
    return dict(islice(problem.measures(states, actions).items(), MOST_MEASURES))


def _value(policy: Policy, start: Start, episodes: int) -> tuple[float, float]:
    """The mean return and its margin at 95 %, each NaN where there is none, as where episodes do not end."""
    if is_samplable(policy.problem):
        with suppress(EndlessError):
            sample = sample_policy(policy, episodes, seed=0, start=start)
            if sample.interval is None or policy.problem.estimated:  # episodes say nothing of the error in a model
                return sample.mean, np.nan
            low, high = sample.interval
            return sample.mean, max(sample.mean - low, high - sample.mean)
    return np.nan, np.nan


def _path(policy: Policy, start: Start, episodes: int) -> Array:
    """(steps, the mean and the 10th and 90th percentile, the measures and the return so far), of running episodes."""
    problem = policy.problem
    steps = min(problem.objective.episode_length(1e-4, start.step), STEPS_DRAWN + 1)
    draws = Draws.for_episodes(0, Stream.SCORING, range(episodes))
    returns = np.zeros(episodes)
    path = []
    for transition in unroll(problem, actor(policy), start.repeated(episodes), draws, Schedule(steps)):
        measures = _measures(problem, transition.states, transition.actions)
        path.append([_spread(values) for values in (*measures.values(), returns)])
        returns[transition.episodes] += transition.gains
    if len(path) == 1:  # it was the last decision
        path.append([*[(np.nan,) * 3] * len(measures), _spread(returns)])
    return np.swapaxes(path, 1, 2)


def _spread(values: Array) -> tuple[float, float, float]:
    low, high = np.quantile(values.astype(float), [0.1, 0.9])
    return values.mean(), low, high
