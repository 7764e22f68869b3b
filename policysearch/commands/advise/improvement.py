"""Checking a run's action in a surveyed state, which may lie far from any that its search has met."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from policysearch.core.action_check import checked
from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem, Rule
from policysearch.core.random import Draws, Stream
from policysearch.core.spaces import SiteActions
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import best_possible
from policysearch.policies import Table
from policysearch.simulation.monte_carlo import mean_interval
from policysearch.simulation.rollouts import Origin, Schedule, sample_returns

USUAL_STEPS = 3e7  # of a small built-in problem, for all surveyed states
HOLDS = (1, 3, 10)  # steps for which another action or a fixed rule is kept up
MOST_OPTIONS = 48
LONGEST_TRIAL = 3000  # steps of an episode


class Correction(NamedTuple):
    """A better way to go on from a state."""

    policy: Policy
    value: float
    loss: float  # from taking the run's action now, and going on in the best way that was found
    margin: float  # of the loss, at 95 %; 0 where it is computed


def by_solving(problem: KnownProblem, policy: Policy, states: Array, step: int) -> list[Correction | None]:
    """For each state, the optimal policy if the run's action is not optimal there."""
    mdp, objective = problem.mdp, problem.objective
    best = best_possible(AutoSolver(), mdp, objective, problem.terminal_rewards(problem.list_states()))
    optimal = Table.from_pairs(problem, best.pairs if best.yearly_pairs is None else best.yearly_pairs)
    q = mdp.q_values(best.values if best.yearly_values is None else best.yearly_values[step + 1], objective.discount)
    here, actions = problem.index(states), checked(problem, states, policy.act(states, step))
    values = mdp.state_maxima(q)[here]
    losses = values - q[mdp.find(here, problem.actions.encode(actions))]
    clear = losses > 4 * best.error_bound + 1e-12 * np.abs(values)
    return [Correction(optimal, values[i], losses[i], 0.0) if clear[i] else None for i in range(len(here))]


class Opening(Policy):
    """A rule until some step, and the run's policy from then on."""

    name = "the advice"
    stationary = False

    def __init__(self, then: Policy, rule: Rule, until: float) -> None:
        super().__init__(then.problem)
        self.then, self.rule, self.until = then, rule, until

    def act(self, states: Array, step: int = 0) -> Array:
        return self.rule(states) if step < self.until else self.then.act(states, step)

    def settings(self) -> dict[str, Any]:
        return {}


def by_simulating(policy: Policy, origin: Origin, share: float) -> Correction | None:
    """The best of some other openings, if on new episodes it clearly beats the best that begins with the run's action.

    Args:
        share: of the usual budget.
    """
    problem = policy.problem

    def first_action(plan: Policy) -> Array:
        return checked(problem, origin.state, plan.act(origin.state.copy(), origin.step))

    own, plans = first_action(policy), list(_openings(policy, origin))
    differs = [not np.array_equal(first_action(plan), own) for plan in plans]
    others = [plan for plan, other in zip(plans, differs, strict=True) if other]
    alike = [policy, *(plan for plan, other in zip(plans, differs, strict=True) if not other)]
    if not others:
        return None
    horizon = min(Schedule.of(problem, 1e-3, origin=origin).horizon, problem.objective.horizon or LONGEST_TRIAL)
    length = min(horizon, problem.usual_length) if problem.objective.until_absorption else horizon
    episodes = share * USUAL_STEPS / problem.effort / length

    def returns(plan: Policy, numbers: range, start: Origin = origin) -> Array:
        return sample_returns(plan, numbers, Schedule(horizon, origin=start), 0, Stream.MONITORING).returns

    def race(runners: list[Policy]) -> Policy:
        """The best quarter goes on, to four times the episodes."""
        count = int(np.clip(episodes / 3 / len(plans), 16, 500))
        while len(runners) > 1:
            means = [returns(runner, range(count)).mean() for runner in runners]
            runners, count = [runners[i] for i in np.argsort(means)[::-1][: -(-len(runners) // 4)]], 4 * count
        return runners[0]

    fresh = range(10**6, 10**6 + int(np.clip(episodes / 3, 400, 20_000)))
    winner = race(others)
    won = returns(winner, fresh)
    gains = won - max((returns(plan, fresh) for plan in {policy, race(alike)}), key=np.mean)
    if not gains.mean() > 0:
        return None
    # An event that these episodes missed could lead anywhere, so it may cost as much as the worst place does.
    anywhere = problem.typical_states(Draws.for_episodes(0, Stream.MONITORING, range(100)))
    worst = won.min()
    with suppress(PolicySearchError):  # the user's code may refuse states that no episode reaches
        worst = min(worst, returns(policy, range(100), Origin(anywhere, origin.step)).min())
    interval = mean_interval(gains, (min(gains.min(), worst - won.mean()), gains.max()))
    if interval is None or interval[0] <= 0:
        return None
    return Correction(winner, float(won.mean()), float(gains.mean()), float(gains.mean() - interval[0]))


def _openings(policy: Policy, origin: Origin) -> Iterator[Policy]:
    """Each fixed rule and each other action for a while. At sites, the run's plan with one treatment more or less."""
    problem, count = policy.problem, len(policy.problem.actions.options)
    for rule in problem.rules().values():
        yield from (Opening(policy, rule, origin.step + hold) for hold in (*HOLDS, np.inf))

    def nudged(option: int, nudge: float) -> Rule:
        def rule(states: Array) -> Array:
            menu = problem.menu(states)
            scores = 2 * menu.marks(policy.act(states, origin.step)).astype(np.float32) - 1
            scores[option] = nudge
            return menu.best(scores)

        return rule

    at_sites = isinstance(problem.actions, SiteActions)
    taken = problem.menu(origin.state).marks(policy.act(origin.state.copy(), origin.step))[:, 0]
    for option in np.linspace(0, count - 1, min(count, MOST_OPTIONS)).round().astype(int).tolist():
        if at_sites:
            yield Opening(policy, nudged(option, -1 if taken[option] else 2), origin.step + 1)
        else:
            yield from (Opening(policy, nudged(option, 2), origin.step + hold) for hold in HOLDS)
