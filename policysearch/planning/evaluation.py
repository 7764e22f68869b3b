"""The exact value of a policy."""

from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array

from policysearch.core.action_check import checked
from policysearch.core.end_components import EndComponents, EndlessError
from policysearch.core.mdp import KnownMDP, TabularMDP
from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, KnownProblem
from policysearch.core.staged import StagedMDP
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array, parallel_map, split
from policysearch.planning.auto import AutoSolver
from policysearch.planning.backward import BackwardInduction, backward_induction
from policysearch.planning.solver import Solution, Solver, best_possible

STATES_PER_TASK = 4096  # for the thread pool


def policy_pairs(problem: FiniteProblem, policy: Policy, year: int = 0) -> Array:
    """The pair that the policy takes in each state: in this year, or in the state's own if it has one."""
    states = problem.list_states()
    count = states.shape[-1]
    pieces = split(count, STATES_PER_TASK)
    size = problem.pairs.states_per_year if isinstance(problem.pairs, StagedMDP) else None
    if size:
        pieces = [range(first, first + size) for first in range(0, count, size)]

    def decide(piece: range) -> Array:
        batch = states[..., piece.start : piece.stop].copy()
        step = piece.start // size if size else year
        actions = checked(problem, batch, policy.act(batch, step))
        return problem.actions.encode(actions)

    codes = np.concatenate(parallel_map(decide, pieces))
    pairs = problem.pairs.find(np.arange(len(codes)), codes)
    if (pairs < 0).any():
        raise PolicySearchError(
            f"What {problem.name} allows in {problem.name_state(int(pairs.argmin()))} has changed since it was first "
            "asked; let that depend on the state alone."
        )
    return pairs


def evaluate_exactly(problem: KnownProblem, policy: Policy, solver: Solver | None = None) -> Solution:
    """V^π in every state: the optimum of the chain in which the policy's action is the only one.

    Until absorption, it is NaN in states from which the policy may never end.
    """
    objective = problem.objective
    mdp = problem.mdp
    pairs = policy_pairs(problem, policy)
    chain = mdp.follow(pairs)

    def chain_in(year: int) -> KnownMDP:
        return mdp.follow(policy_pairs(problem, policy, year))

    if objective.horizon:
        terminal_rewards = problem.terminal_rewards(problem.list_states())
        if policy.stationary or isinstance(chain, StagedMDP):
            solution = BackwardInduction().solve(chain, objective, terminal_rewards)
        else:
            solution = backward_induction(chain_in, objective, terminal_rewards)
        return Solution(solution.values, pairs, solution.error_bound, solution.iterations)

    may_never_end = np.zeros(mdp.n_states, bool)
    if objective.until_absorption:
        chain = chain.tabular()
        may_never_end = _endless_states(problem, policy, chain)
        chain = _made_absorbing(chain, may_never_end)
    solution = best_possible(solver or AutoSolver(), chain, objective)
    values = np.where(may_never_end, np.nan, solution.values)
    return Solution(values, pairs, solution.error_bound, solution.iterations)


def _endless_states(problem: KnownProblem, policy: Policy, chain: TabularMDP) -> Array:
    """A mask of the states from which the policy's chain may never end. It is an error if an episode starts in one."""
    end_components = EndComponents(chain)
    may_never_end = end_components.reachability(end_components.endless).can_reach
    endless_starts = may_never_end & (problem.start_distribution() > 0)
    if endless_starts.any():
        raise EndlessError.of(f"under {policy.name}, from {problem.name_state(int(endless_starts.argmax()))},")
    return may_never_end


def _made_absorbing(chain: TabularMDP, states: Array) -> TabularMDP:
    """The chain in which these states, a mask, stay where they are and earn nothing."""
    other_rows = diags_array(1.0 - states) @ chain.transitions
    self_loops = diags_array(states.astype(float))
    return replace(chain, rewards=chain.rewards * ~states, transitions=(other_rows + self_loops).tocsr())
