"""What to expect from a surveyed state under a policy."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from policysearch.commands.advise.improvement import Opening
from policysearch.core.end_components import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.core.spaces import NamedActions
from policysearch.ecosystems.islands.model import IslandNetwork
from policysearch.ecosystems.tamarisk.model import Tamarisk
from policysearch.numerics.compute import Array
from policysearch.simulation.monte_carlo import is_samplable, sample_policy
from policysearch.simulation.rollouts import Origin, Schedule, unroll

STEPS_DRAWN, MOST_MEASURES = 20, 5


def idle_rival(policy: Policy) -> tuple[str, Policy]:
    """Doing nothing. A model that does not say which action that is has the first that it allows, under that name."""
    problem, space = policy.problem, policy.problem.actions
    rival = Opening(policy, problem.idle_rule(), np.inf)
    rival.stationary = True
    if not isinstance(space, NamedActions) or space.idle is not None:
        return "doing nothing", rival
    return f"always {space.names[0]}" if problem.always_allows(0) else f"{space.names[0]} where allowed", rival


def measures(problem: Problem, states: Array) -> dict[str, Array]:
    values = problem.observe(states)
    if isinstance(problem, Tamarisk):
        tamarisk, native = np.split(values, 2)
        return {"tamarisk": tamarisk.sum(axis=0), "natives": native.sum(axis=0)}
    if isinstance(problem, IslandNetwork):
        return {"infested islands": values[: problem.count].sum(axis=0)}
    found: dict[str, Array] = {}
    for variable, row in zip(problem.variables, values, strict=True):
        shares = {
            f"{variable.name} is {category}": row == i for i, category in enumerate(variable.categories[:MOST_MEASURES])
        }
        found |= shares or {variable.name: row}
    return dict(list(found.items())[:MOST_MEASURES])


def prospect(policy: Policy, origin: Origin, episodes: int) -> tuple[dict[str, float], Array]:
    """The next step and the value, and the path to draw. There is no value where episodes do not end."""
    path = _path(policy, origin, episodes)
    problem = policy.problem
    names = [f"{name}, next step" for name in measures(problem, origin.state)]
    is_last = origin.step + 1 == problem.objective.horizon
    names.append("reward now, with any terminal reward" if is_last else "reward now")
    value = margin = np.nan
    with suppress(EndlessError):
        if is_samplable(problem):
            sample = sample_policy(policy, episodes, 0, origin=origin)
            value, margin = sample.mean, np.abs(np.subtract(sample.interval or np.nan, sample.mean)).max()
    if problem.estimated:  # the episodes say nothing of the error in the model
        margin = np.nan
    return dict(zip(names, path[1, 0], strict=True)) | {"value": value, "± (95 %)": margin}, path


def _path(policy: Policy, origin: Origin, episodes: int) -> Array:
    """(steps, the mean and the 10th and 90th percentile, the measures and the return so far), of running episodes."""
    problem = policy.problem
    schedule = Schedule.of(problem, 1e-4, origin=origin)
    schedule = replace(schedule, horizon=min(schedule.horizon, STEPS_DRAWN + 1))
    draws = Draws.for_episodes(0, Stream.SCORING, range(episodes))
    returns = np.zeros(episodes)
    path = []

    def note(series: list[Array]) -> None:
        path.append(np.array([[x.mean(), *np.quantile(1.0 * x, [0.1, 0.9])] for x in (*series, returns)]).T)

    for transition in unroll(problem, lambda states, step, _: policy.act(states, step), draws, schedule):
        note(list(measures(problem, transition.states).values()))
        returns[transition.episodes] += transition.gains
    if len(path) == 1:  # it was the last decision
        note([np.full(1, np.nan)] * (path[0].shape[1] - 1))
    return np.array(path)
