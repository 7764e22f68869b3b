"""The exact value of a policy."""

import numpy as np

from policysearch.core.compute import Array, parallel_map, split
from policysearch.core.errors import PolicySearchError
from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem
from policysearch.planning.iteration import Solution, ValueIteration


def policy_pairs(problem: KnownProblem, policy: Policy) -> Array:
    """The pair that the policy takes in each state."""
    states = problem.list_states()

    def decide(piece: range) -> Array:
        return problem.actions.encode(policy.act(states[..., piece.start : piece.stop].copy()))

    codes = np.concatenate(parallel_map(decide, split(states.shape[-1], 4096)))
    pairs = problem.mdp.find(np.arange(len(codes)), codes)
    if (pairs < 0).any():
        state = int(pairs.argmin())
        raise PolicySearchError(
            f"The policy {policy.name} takes {problem.actions.label(codes[state])!r} in state {state}, where "
            "that is not allowed; let it choose through problem.menu(states)."
        )
    return pairs


def evaluate_exactly(problem: KnownProblem, policy: Policy) -> Solution:
    """V^π in every state: the optimum of the chain in which the policy's action is the only one."""
    pairs = policy_pairs(problem, policy)
    chain = ValueIteration().solve(problem.mdp.follow(pairs), problem.objective.discount)
    return Solution(chain.values, pairs, chain.error_bound, chain.iterations)
