"""One step of policy improvement in a surveyed state, which may lie far from any that the policy's search has met."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from policysearch.core.action_check import checked
from policysearch.core.levers import Levers
from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem, Rule, is_cheaply_known, is_listable, risk_limit
from policysearch.core.random import Draws, Stream
from policysearch.core.text import round_number
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import best_possible
from policysearch.policies import Table
from policysearch.simulation.monte_carlo import mean_interval
from policysearch.simulation.returns import sample_each
from policysearch.simulation.rollouts import Schedule, Start

USUAL_STEPS = 3e7  # of a small built-in problem, for all surveyed states
HOLDS = (1, 3, 10)  # steps for which another action or a fixed rule is kept up
MOST_OPTIONS = 48
SHARES = (0, 0.5, 0.75, 1.25, 1.5, 2, 4, np.inf)  # of a lever's own setting above its lowest, which are tried too
LONGEST_TRIAL = 3000  # steps of an episode


class Improvement(NamedTuple):
    """A better way to go on from a state."""

    policy: Policy
    value: float
    loss: float  # from taking the run's action now, and going on in the best way that was found
    margin: float  # of the loss, at 95 %; 0 where it is computed


class RuleThenPolicy(Policy):
    """A rule before the step `until`, and another policy from then on."""

    name = "the advice"

    def __init__(self, rule: Rule, until: float, then: Policy) -> None:
        super().__init__(then.problem)
        self.rule = rule
        self.until = until
        self.then = then
        self.stationary = until == np.inf

    def act(self, states: Array, step: int = 0) -> Array:
        return self.rule(states) if step < self.until else self.then.act(states, step)

    def settings(self) -> dict[str, Any]:
        return {}


def first_actions(policy: Policy, start: Start) -> Array:
    return checked(policy.problem, start.states, policy.act(start.states.copy(), start.step))


def find_improvements(
    policy: Policy, surveyed: Start, *, has_optimum: bool, is_optimal: bool
) -> tuple[list[Improvement | None], str]:
    """For each state any better advice, and a sentence on how that was found.

    Args:
        has_optimum: whether the run solved its problem, so that the user can wait for that again.
        is_optimal: whether the policy is that solution.
    """
    problem = policy.problem
    count = surveyed.states.shape[-1]
    improvements: list[Improvement | None]
    if risk_limit(problem) is not None:
        remark = "This is the policy's own action. Another might earn more, but could break the limit on risk."
        return [None] * count, remark
    if problem.objective.long_run:
        remark = "This is the policy's own action. One step says nothing of the long run, so it is not checked."
        return [None] * count, remark
    if isinstance(problem, KnownProblem) and is_listable(problem) and (has_optimum or is_cheaply_known(problem)):
        improvements = [None] * count if is_optimal else by_solving(problem, policy, surveyed)
        how = "the solution of the estimated model" if problem.estimated else "the exact solution"
        if_none = f"By {how}, the run's action is optimal."
    else:
        _, first, same = np.unique(problem.observe(surveyed.states), return_index=True, return_inverse=True, axis=1)
        distinct = [by_simulating(policy, surveyed.only(row), share=1 / len(first)) for row in first]
        improvements = [distinct[i] for i in same.ravel()]
        how = "simulation"
        if_none = "Simulation found no action that is clearly better than the run's."
    changed = sum(improvement is not None for improvement in improvements)
    if not changed:
        return improvements, if_none
    where = "here" if count == 1 else f"in {changed:,} of the {count:,} states"
    return improvements, f"By {how}, another action is better than the run's {where}, and is advised."


def by_solving(problem: KnownProblem, policy: Policy, surveyed: Start) -> list[Improvement | None]:
    """For each state, the optimal policy if the run's action a has Q*(s, a) clearly below V*(s)."""
    mdp, objective = problem.mdp, problem.objective
    best = best_possible(AutoSolver(), mdp, objective, problem.terminal_rewards(problem.list_states()))
    optimal = Table.from_pairs(problem, best.policy_pairs)
    next_values = best.values if best.yearly_values is None else best.yearly_values[surveyed.step + 1]
    q = mdp.q_values(next_values, objective.discount)
    states = problem.index(surveyed.states)
    taken = mdp.find(states, problem.actions.encode(first_actions(policy, surveyed)))
    values = mdp.state_maxima(q)[states]
    losses = values - q[taken]
    is_clear = losses > 4 * best.error_bound + 1e-12 * np.abs(values)
    return [Improvement(optimal, values[i], losses[i], 0.0) if is_clear[i] else None for i in range(len(states))]


def by_simulating(policy: Policy, start: Start, share: float) -> Improvement | None:
    """The best candidate with another first action, if on new episodes it clearly beats the best with the run's.

    Args:
        start: one state.
        share: of the usual budget.
    """
    problem, objective = policy.problem, policy.problem.objective
    own = first_actions(policy, start)
    candidates = list(_candidates(policy, start))
    others = [candidate for candidate in candidates if not np.array_equal(first_actions(candidate, start), own)]
    alike = [policy, *(candidate for candidate in candidates if candidate not in others)]
    if not others:
        return None
    horizon = min(objective.episode_length(1e-3, start.step), objective.horizon or LONGEST_TRIAL)
    length = min(horizon, problem.usual_length) if objective.until_absorption else horizon
    episodes = share * USUAL_STEPS / problem.effort / length

    def returns(runners: list[Policy], numbers: range, start: Start = start) -> list[Array]:
        found = sample_each(runners, numbers, Schedule(horizon), 0, Stream.MONITORING, start=start)
        return [one.returns for one in found]

    def best_of(runners: list[Policy]) -> Policy:
        """In each round the best quarter goes on, to four times the episodes."""
        count = int(np.clip(episodes / 3 / len(candidates), 16, 500))
        while len(runners) > 1:
            means = [found.mean() for found in returns(runners, range(count))]
            going_on = np.argsort(means)[::-1][: -(-len(runners) // 4)]
            runners = [runners[i] for i in going_on]
            count *= 4
        return runners[0]

    fresh = range(10**6, 10**6 + int(np.clip(episodes / 3, 400, 20_000)))
    winner = best_of(others)
    won, *rivals = returns([winner, *dict.fromkeys([policy, best_of(alike)])], fresh)
    gains = won - max(rivals, key=np.mean)
    if not gains.mean() > 0:
        return None
    # An event that these episodes missed could lead anywhere, so it may cost as much as the worst place does.
    anywhere = problem.typical_states(Draws.for_episodes(0, Stream.MONITORING, range(100)))
    worst = won.min()
    with suppress(PolicySearchError):  # the user's code may refuse states that no episode reaches
        worst = min(worst, returns([policy], range(100), Start(anywhere, start.step))[0].min())
    interval = mean_interval(gains, (min(gains.min(), worst - won.mean()), gains.max()))
    if interval is None or interval[0] <= 0:
        return None
    loss = float(gains.mean())
    return Improvement(winner, value=float(won.mean()), loss=loss, margin=loss - interval[0])


def _other_settings(space: Levers, own: Array) -> Iterator[Array]:
    """The settings (levers, 1) in which one lever is moved."""
    for row, lever in enumerate(space.levers):
        above_lowest = own[row, 0] - lever.low or (lever.high - lever.low) / 20
        for value in range(len(lever.categories)) or lever.low + above_lowest * np.array(SHARES):
            settings = own.copy()
            settings[row] = round_number(min(value, lever.high), lever.high - lever.low)
            yield space.nearest(settings)


def _candidates(policy: Policy, start: Start) -> Iterator[Policy]:
    """Each fixed rule and each other action for a while. At sites, the run's plan with one treatment more or less."""
    problem = policy.problem
    for rule in problem.rules().values():
        yield from (RuleThenPolicy(rule, start.step + hold, policy) for hold in (*HOLDS, np.inf))

    if isinstance(problem.actions, Levers):
        for settings in _other_settings(problem.actions, first_actions(policy, start)):
            yield RuleThenPolicy(problem.actions.holding(settings), start.step + 1, policy)
        return

    def with_score(option: int, score: float) -> Rule:
        """The policy's options score 1 and the others -1, but for this one."""

        def rule(states: Array) -> Array:
            menu = problem.menu(states)
            scores = 2 * menu.marks(policy.act(states, start.step)).astype(np.float32) - 1
            scores[option] = score
            return menu.best(scores)

        return rule

    taken = problem.menu(start.states).marks(first_actions(policy, start))[:, 0]
    for option in np.linspace(0, len(taken) - 1, min(len(taken), MOST_OPTIONS)).round().astype(int).tolist():
        if problem.actions.exclusive:
            yield from (RuleThenPolicy(with_score(option, 2), start.step + hold, policy) for hold in HOLDS)
        else:
            yield RuleThenPolicy(with_score(option, -1 if taken[option] else 2), start.step + 1, policy)
