"""The exact value of a policy."""

from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array

from policysearch.core.action_check import checked
from policysearch.core.end_components import EndComponents, EndlessError
from policysearch.core.mdp import TabularMDP
from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, KnownProblem
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array, parallel_map, split
from policysearch.planning.auto import AutoSolver
from policysearch.planning.backward import induct
from policysearch.planning.solver import Solution, Solver, best_possible


def policy_pairs(problem: FiniteProblem, policy: Policy, year: int = 0) -> Array:
    """The pair that the policy takes in each state."""
    states = problem.list_states()

    def decide(piece: range) -> Array:
        some = states[..., piece.start : piece.stop].copy()
        return problem.actions.encode(checked(problem, some, policy.act(some, year)))

    codes = np.concatenate(parallel_map(decide, split(states.shape[-1], 4096)))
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
    mdp, objective, pairs = problem.mdp, problem.objective, policy_pairs(problem, policy)
    chain, endless = mdp.follow(pairs), np.zeros(mdp.n_states, bool)
    if objective.horizon:
        found = induct(
            lambda year: chain if policy.stationary else mdp.follow(policy_pairs(problem, policy, year)),
            objective,
            problem.terminal_rewards(problem.list_states()),
        )
        return Solution(found.values, pairs, found.error_bound, found.iterations)
    if objective.until_absorption:
        endings = EndComponents(chain.tabular())
        endless = endings.approach(endings.endless)[0]
        if (started := endless & (problem.start_distribution() > 0)).any():
            raise EndlessError.of(f"under {policy.name}, from {problem.name_state(int(started.argmax()))},")
        chain = _stopped_at(endings.mdp, endless)
    found = best_possible(solver or AutoSolver(), chain, objective)
    return Solution(np.where(endless, np.nan, found.values), pairs, found.error_bound, found.iterations)


def _stopped_at(chain: TabularMDP, states: Array) -> TabularMDP:
    matrix = (diags_array(1.0 - states) @ chain.transitions + diags_array(1.0 * states)).tocsr()
    return replace(chain, rewards=chain.rewards * ~states, transitions=matrix)
