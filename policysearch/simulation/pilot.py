"""A short trial of simple policies, which shows where episodes go and roughly where the levers should be."""

from functools import partial
from typing import NamedTuple

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.core.visits import Visits
from policysearch.numerics.compute import Array
from policysearch.simulation.rollouts import Places, Running, Schedule, Start, batch_size, unroll
from policysearch.simulation.workers import map_on

POLICIES = 16
GROUPS = 4  # of policies that share a batch
FEWEST_STEPS = 5  # of an episode that shows anything
MOST_EPISODES = 64  # for each policy
LONGEST = 2000  # steps of an episode
MOST_NUMBERS = 2_000_000  # that are kept of the observations
MOST_STATES = 1024  # that are kept whole
TRUNCATION = 0.02  # the discount at which later states no longer matter
LEAST_SHARE = 1e-4  # of a lever's range, from which settings are tried on a log scale
RARE = 0.005  # the share of values at each end that do not count as reached


class Pilot(NamedTuple):
    visits: Visits
    states: Array | None  # a batch of some that were visited, unless they cannot be kept
    steps: int


class _Trace(NamedTuple):
    """What a group of policies met. The last axis of `values`, `owners` and `states` goes through the states."""

    returns: Array  # (policies,)
    lengths: Array  # (policies, episodes)
    values: Array
    owners: Array  # the number of each state's policy
    states: Array | None


def run_pilot(problem: Problem, seed: int, budget: int) -> Pilot | None:
    """Run `POLICIES` policies on the same episodes, in at most `budget` steps. None if those are too few.

    Each policy holds one action throughout. Where actions are not levers, every other one acts at random instead.
    """
    objective = problem.objective
    usual = problem.usual_length if objective.until_absorption else objective.episode_length(TRUNCATION)
    length = min(usual, LONGEST, budget // POLICIES)
    if length < min(usual, FEWEST_STEPS):
        return None
    scores = _held_scores(problem, np.random.default_rng([seed, Stream.PILOT]))

    def follow_all(length: int, steps: int) -> list[_Trace]:
        episodes = min(steps // (POLICIES * length), MOST_EPISODES, max(1, batch_size(problem) * GROUPS // POLICIES))
        follow = partial(_follow, problem, scores, seed, episodes, length)
        return map_on(problem, follow, np.arange(POLICIES).reshape(GROUPS, -1))

    traces = follow_all(length, budget)
    steps = sum(int(trace.lengths.sum()) for trace in traces)
    longest = max(int(trace.lengths.max()) for trace in traces)
    if 8 * longest < length and 8 * steps < budget:  # episodes end far sooner than expected, so many more will fit
        traces = follow_all(2 * longest, budget - steps)
        steps += sum(int(trace.lengths.sum()) for trace in traces)

    ranking = np.argsort(-np.concatenate([trace.returns for trace in traces]), kind="stable")
    values = np.hstack([trace.values for trace in traces])
    owners = np.concatenate([trace.owners for trace in traces])
    reached = np.quantile(values, [RARE, 1 - RARE], axis=1).T
    for owner in ranking[: POLICIES // 4]:  # few episodes go where the best policies do, but it matters most
        own = np.quantile(values[:, owners == owner], [RARE, 1 - RARE], axis=1)
        reached = np.column_stack([np.minimum(reached[:, 0], own[0]), np.maximum(reached[:, 1], own[1])])
    first_state = problem.start(Draws.for_episodes(seed, Stream.PILOT, range(1)))
    visits = Visits(
        values=values[:, np.isin(owners, ranking[: POLICIES // 2])],
        reached=reached,
        cut_short=_ended_unevenly(np.vstack([trace.lengths for trace in traces])[ranking[: POLICIES // 4]]),
        best_action=problem.menu(first_state).best(scores[:, ranking[:1]]),
    )
    return Pilot(visits, _some_states(traces), steps)


def _ended_unevenly(lengths: Array) -> bool:
    """Whether most episodes ended before the longest did."""
    return bool((lengths < lengths.max()).mean() > 0.5)


def _held_scores(problem: Problem, generator: np.random.Generator) -> Array:
    """(options, policies). A numeric lever is tried at both ends, and between them on a log scale and an even one."""
    space = problem.actions
    scores = generator.uniform(-1, 1, (len(space.options), POLICIES))
    if space.exclusive:
        favoured = np.linspace(0, len(space.options) - 1, POLICIES // 2).round().astype(int)
        scores[favoured, np.arange(0, POLICIES, 2)] = 2
    if isinstance(space, Levers):
        shares = np.sort([*np.geomspace(LEAST_SHARE, 0.3, POLICIES - 5), 0.45, 0.6, 0.8])
        for position, (lever, options) in enumerate(zip(space.levers, space.option_rows, strict=True)):
            if not lever.categories:
                between = generator.permutation(shares) if position else shares
                scores[options] = 2 * np.array([0, *between, 1]) - 1
    return scores


def _follow(problem: Problem, scores: Array, seed: int, episodes: int, length: int, group: Array) -> _Trace:
    places = Places.of(episodes, copies=len(group))
    owners = np.tile(group, episodes)
    draws = Draws.for_episodes(seed, Stream.PILOT, places.ranks)
    choices = Draws.for_episodes(seed, Stream.PILOT, MOST_EPISODES + POLICIES * places.ranks + owners)
    is_random = (owners % 2 == 1) & (not isinstance(problem.actions, Levers))

    def act(states: Array, step: int, running: Running, _: Draws) -> Array:
        held = scores[:, owners[running]]
        if is_random.any():
            random_scores = 2 * choices.select(running).at(step).uniform(len(scores)) - 1
            held = np.where(is_random[running], random_scores, held)
        return problem.menu(states).best(held)

    stride = 1 + POLICIES * episodes * length * len(problem.variables) // MOST_NUMBERS
    returns = np.zeros(len(owners))
    values, seen_owners, states = [], [], []
    lengths = np.zeros(len(owners), int)
    for transition in unroll(problem, act, Start(problem.start(draws)), draws, Schedule(length), places=places):
        returns[transition.episodes] += transition.gains
        lengths[transition.episodes] += 1
        if transition.step % stride == 0:
            values.append(problem.observe(transition.states))
            seen_owners.append(owners[transition.episodes])
            if transition.states.dtype != object:  # such a state holds on to a live environment
                states.append(transition.states[..., : len(group)].copy())
    return _Trace(
        returns=returns.reshape(episodes, -1).mean(axis=0),
        values=np.hstack(values, dtype=float),
        owners=np.concatenate(seen_owners),
        states=np.concatenate(states, axis=-1) if states else None,
        lengths=lengths.reshape(episodes, -1).T,
    )


def _some_states(traces: list[_Trace]) -> Array | None:
    kept = [trace.states for trace in traces if trace.states is not None]
    if not kept:
        return None
    states = np.concatenate(kept, axis=-1)
    count = states.shape[-1]
    return states.take(np.linspace(0, count - 1, min(count, MOST_STATES)).astype(int), axis=-1)
