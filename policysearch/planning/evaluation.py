"""The exact value of a policy."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array

from policysearch.core.action_check import checked
from policysearch.core.end_components import EndComponents, EndlessError
from policysearch.core.mdp import TabularMDP
from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, KnownProblem
from policysearch.core.staged import StagedMDP, tables_needed
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array, parallel_map, split
from policysearch.planning.auto import AutoSolver
from policysearch.planning.backward import BackwardInduction, backward_induction
from policysearch.planning.plans import Choices, Plan
from policysearch.planning.risk import RiskModel
from policysearch.planning.solution import Solution
from policysearch.planning.solver import Solver, best_possible

STATES_PER_TASK = 4096  # for the thread pool


def policy_pairs(problem: FiniteProblem, policy: Policy, year: int = 0) -> Array:
    """The pair that the policy takes in each state: in this year, or in the state's own if it has one."""
    return _pairs_of(problem, policy.act, year)


def _pairs_of(problem: FiniteProblem, act: Callable[[Array, int], Array], year: int) -> Array:
    states = problem.list_states()
    count = states.shape[-1]
    pieces = split(count, STATES_PER_TASK)
    size = problem.pairs.states_per_year if isinstance(problem.pairs, StagedMDP) else None
    if size:
        pieces = [range(first, first + size) for first in range(0, count, size)]

    def decide(piece: range) -> Array:
        batch = states[..., piece.start : piece.stop].copy()
        step = piece.start // size if size else year
        actions = checked(problem, batch, act(batch, step))
        return problem.actions.encode(actions)

    codes = np.concatenate(parallel_map(decide, pieces))
    pairs = problem.pairs.find(np.arange(len(codes)), codes)
    if (pairs < 0).any():
        raise PolicySearchError(
            f"What {problem.name} allows in {problem.name_state(int(pairs.argmin()))} has changed since it was first "
            "asked; let that depend on the state alone."
        )
    return pairs


def plan_of(problem: FiniteProblem, policy: Policy) -> Plan:
    """All that the policy does."""
    n_tables = 1 if policy.stationary else tables_needed(problem.pairs, problem.objective.horizon)
    return [_choices_of(problem, policy, year) for year in range(n_tables)]


def _choices_of(problem: FiniteProblem, policy: Policy, year: int) -> Choices:
    pairs = policy_pairs(problem, policy, year)
    if not policy.randomized:
        return Choices(pairs)
    _, chances = policy.alternative(problem.list_states(), year)
    if not chances.any():
        return Choices(pairs)
    others = _pairs_of(problem, lambda states, step: policy.alternative(states, step)[0], year)
    return Choices(pairs, others, chances)


def evaluate_exactly(problem: KnownProblem, policy: Policy, solver: Solver | None = None) -> Solution:
    """V^π in every state, and the policy's risk if the problem has an event.

    Until absorption, V^π is NaN in states from which the policy may never end.
    """
    plan = plan_of(problem, policy)
    solution = evaluate_plan(problem, plan, solver, policy.name)
    risk = RiskModel(problem).of(plan) if problem.risk_event else None
    return replace(solution, yearly_values=None, yearly_pairs=None, risk=risk)


def evaluate_plan(problem: KnownProblem, plan: Plan, solver: Solver | None = None, name: str = "a policy") -> Solution:
    """The optimum of the chain in which the plan's choices are the only ones. `name` is the policy's, for an error."""
    objective = problem.objective
    mdp = problem.mdp
    pairs = plan[0].pairs
    chain = plan[0].chain(mdp)
    if objective.horizon:
        terminal_rewards = problem.terminal_rewards(problem.list_states())
        if len(plan) == 1 and (objective.horizon > 1 or isinstance(chain, StagedMDP)):
            solution = BackwardInduction().solve(chain, objective, terminal_rewards)
            return Solution(solution.values, pairs, solution.error_bound, solution.iterations)
        solution = backward_induction(lambda year: plan[year].chain(mdp), objective, terminal_rewards)
        return replace(solution, pairs=pairs, yearly_pairs=np.array([choices.pairs for choices in plan]))

    may_never_end = np.zeros(mdp.n_states, bool)
    if objective.until_absorption:
        chain = chain.tabular()
        may_never_end = _endless_states(problem, name, chain)
        chain = _made_absorbing(chain, may_never_end)
    solution = best_possible(solver or AutoSolver(), chain, objective)
    values = np.where(may_never_end, np.nan, solution.values)
    return Solution(values, pairs, solution.error_bound, solution.iterations)


def _endless_states(problem: KnownProblem, name: str, chain: TabularMDP) -> Array:
    """A mask of the states from which the policy's chain may never end. It is an error if an episode starts in one."""
    end_components = EndComponents(chain)
    may_never_end = end_components.reachability(end_components.endless).can_reach
    endless_starts = may_never_end & (problem.start_distribution() > 0)
    if endless_starts.any():
        raise EndlessError.of(f"under {name}, from {problem.name_state(int(endless_starts.argmax()))},")
    return may_never_end


def _made_absorbing(chain: TabularMDP, states: Array) -> TabularMDP:
    """The chain in which these states, a mask, stay where they are and earn nothing."""
    other_rows = diags_array(1.0 - states) @ chain.transitions
    self_loops = diags_array(states.astype(float))
    return replace(chain, rewards=chain.rewards * ~states, transitions=(other_rows + self_loops).tocsr())
