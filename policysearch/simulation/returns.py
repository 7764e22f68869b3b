"""The returns of policies on given episodes, with the work shared among the cores."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from policysearch.core.action_check import checked
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.numerics.compute import Array, thread_count
from policysearch.simulation.risk import RiskTally
from policysearch.simulation.rollouts import (
    Actor,
    BudgetSpentError,
    Places,
    Running,
    Schedule,
    Start,
    actor,
    batch_size,
    batches,
    unroll,
)
from policysearch.simulation.workers import map_on, process_count

TALLIES = 6  # for each episode; see `_run`
FEW_STATES = 4096  # whose actions take no longer to work out than those of a few steps of a small batch
LEAST_FOR_A_THREAD = 1024  # episodes; with fewer, threads mostly wait for Python's lock


class Returns(NamedTuple):
    """The returns of one policy's episodes.

    Attributes:
        steps: that they took in all.
        longest: the steps in the longest one.
        tail, bulk: Σ |gains| in the last quarter of the horizon, and in all of it. Both are 0 where nothing is cut
            off, or where rewards have known limits, which bound what that can lose. For an average reward, `bulk`
            is the sum of the episodes' mean |reward|.
        drifts: (episodes,), for an average reward: the mean of the later half of the counted steps, less the earlier's.
        risks: (episodes,), each one's own, where the problem has a limit on risk.
    """

    returns: Array
    steps: int
    longest: int
    tail: float
    bulk: float
    drifts: Array
    risks: Array

    @property
    def tail_share(self) -> float:
        return self.tail / self.bulk if self.bulk else 0.0


class _Task(NamedTuple):
    """Some of the policies, on some of one batch's episodes."""

    owners: range  # positions among the policies
    batch: range
    ranks: Array  # positions in the batch


def sample_returns(
    policy: Policy, episodes: range, schedule: Schedule, seed: int, stream: Stream, *, start: Start | None = None
) -> Returns:
    """`sample_each` for one policy."""
    return sample_each([policy], episodes, schedule, seed, stream, start=start)[0]


def sample_each(
    policies: Sequence[Policy],
    episodes: range,
    schedule: Schedule,
    seed: int,
    stream: Stream,
    *,
    start: Start | None = None,
    limit: float = math.inf,
) -> list[Returns]:
    """Σ γ^t r_t for each policy in each of these episodes, from `start` or else from the problem's own.

    An episode's luck depends only on `seed`, `stream` and its number, so any two policies meet the same.

    Raises:
        BudgetSpentError: if that takes more than `limit` steps in all.
    """
    problem = policies[0].problem
    tasks = _tasks(problem, len(policies), episodes)
    groups = dict.fromkeys(task.owners for task in tasks)
    prepared = {owners: _prepared([policies[i] for i in owners], len(episodes)) for owners in groups}
    run = partial(_run, schedule=schedule, seed=seed, stream=stream, start=start, limit=limit)
    work = [(task, *prepared[task.owners]) for task in tasks]
    is_light = not problem.in_processes and len(episodes) * problem.effort < 2 * LEAST_FOR_A_THREAD
    parts = [run(*one) for one in work] if is_light else map_on(problem, lambda one: run(*one), work)

    tallies = np.empty((TALLIES, len(policies), len(episodes)))
    for task, part in zip(tasks, parts, strict=True):
        columns = task.batch.start - episodes.start + task.ranks
        tallies[:, np.array(task.owners)[:, None], columns] = part
    if tallies[1].sum() > limit:
        raise BudgetSpentError
    return [
        Returns(
            returns=returns,
            steps=int(lengths.sum()),
            longest=int(lengths.max()),
            tail=tail.sum(),
            bulk=head.sum() + tail.sum(),
            drifts=drifts,
            risks=risks,
        )
        for returns, lengths, head, tail, drifts, risks in tallies.swapaxes(0, 1)
    ]


def _tasks(problem: Problem, n_policies: int, episodes: range) -> list[_Task]:
    """A task for each policy and batch. Where that cannot change the result, they are regrouped to suit the cores."""
    all_batches = batches(problem, episodes)
    tasks = []
    for batch in all_batches:
        n_groups, n_shares = n_policies, 1
        if problem.luck_by_episode:
            pieces = _pieces(problem, n_policies * len(batch), len(all_batches))
            n_groups = min(pieces, n_policies)
            n_shares = min(math.ceil(pieces / n_groups), len(batch))
        for group, share in np.ndindex(n_groups, n_shares):
            tasks.append(_Task(range(group, n_policies, n_groups), batch, np.arange(share, len(batch), n_shares)))
    return tasks


def _pieces(problem: Problem, played: int, n_batches: int) -> int:
    """Into how many tasks to cut one of `n_batches` batches, whose episodes are `played` so many times in all."""
    cores = process_count(problem) if problem.in_processes else min(thread_count(), played // LEAST_FOR_A_THREAD)
    cores_each = max(1, math.ceil(cores / n_batches))
    return cores_each * math.ceil(played / batch_size(problem) / cores_each)


def _run(
    task: _Task,
    problem: Problem,
    act: Actor,
    *,
    schedule: Schedule,
    seed: int,
    stream: Stream,
    start: Start | None,
    limit: float,
) -> Array:
    """(TALLIES, owners, ranks): the return, the length, Σ |gains| before the last quarter and in it, drift and risk."""
    ranks = task.ranks.repeat(len(task.owners))
    draws = Draws.for_episodes(seed, stream, task.batch.start + ranks)
    first = Start(start.states.take(ranks, axis=-1, mode="wrap"), start.step) if start else Start(problem.start(draws))
    tallies = np.zeros((TALLIES, len(ranks)))
    returns, lengths, head, tail, drifts, risks = tallies
    risk_tally = RiskTally(problem, schedule, out=risks) if problem.risk_event else None
    for transition in unroll(problem, act, first, draws, schedule, places=Places(ranks, len(task.batch)), limit=limit):
        returns[transition.episodes] += transition.gains
        lengths[transition.episodes] = transition.step + 1
        if risk_tally:
            risk_tally.add(transition)
        if problem.objective.long_run:
            is_later = 8 * transition.step >= 5 * schedule.horizon
            drifts[transition.episodes] += (2 if is_later else -2) * transition.gains
            head[transition.episodes] += np.abs(transition.outcome.rewards) / schedule.horizon
        elif problem.reward_range is None and problem.objective.horizon is None:
            quarter = tail if 4 * (transition.step + 1) > 3 * schedule.horizon else head
            quarter[transition.episodes] += np.abs(transition.gains)
    return tallies.reshape(TALLIES, -1, len(task.owners)).swapaxes(1, 2)


def _prepared(policies: Sequence[Policy], episodes: int) -> tuple[Problem, Actor]:
    """The problem to simulate policies on, and the quickest way to their actions."""
    policy, *others = policies
    problem = policy.problem
    act = _taking_turns(policies) if others else actor(policy)
    if not all(each.stationary and not each.randomized for each in policies):
        return problem, act
    if not others:
        problem = problem.under(partial(_checked_actions, policy))
    listed = problem.tabulated_states()
    if listed is None or len(listed) > max(8 * episodes, FEW_STATES):
        return problem, act

    # Episodes will visit each state many times, so its action is worked out once.
    table = np.concatenate([_checked_actions(each, listed) for each in policies], axis=-1)
    if not others:
        return problem, lambda states, *_: table.take(states, axis=-1)
    return problem, lambda states, step, running, _: table.take(
        states + len(listed) * _owners(running, policies), axis=-1
    )


def _checked_actions(policy: Policy, states: Array) -> Array:
    return checked(policy.problem, states, policy.act(states))


def _owners(running: Running, policies: Sequence[Policy]) -> Array:
    """Whose turn each episode is."""
    positions = np.arange(running.stop) if isinstance(running, slice) else running
    return positions % len(policies)


def _taking_turns(policies: Sequence[Policy]) -> Actor:
    """For a batch in which each episode is played once by each policy, side by side."""
    classes = {type(policy) for policy in policies}
    shared_class = classes.pop() if len(classes) == 1 else Policy
    act = shared_class.side_by_side(policies)
    return lambda states, step, running, _: act(states, step, _owners(running, policies))
