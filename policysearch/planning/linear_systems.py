"""A Markov chain's values, as the solution of (I - γP) x = rewards."""

from dataclasses import replace

import numpy as np
from scipy.sparse import eye_array

from policysearch.core.mdp import KnownMDP, TabularMDP
from policysearch.numerics.compute import Array
from policysearch.planning.bicgstab import preconditioned_bicgstab

KRYLOV_STEPS = 500
ACCEPTABLE_ACCURACY = 1e-6  # where the iteration stalls short of what was asked for


def solve_linear(chain: KnownMDP, discount: float, rewards: Array, accuracy: float = 1e-10) -> Array:
    """The x with (I - γP) x = rewards.

    BiCGSTAB needs no more memory than the chain. Where it stalls, as it can on a long cycle, a sparse LU
    factorisation has little fill.

    Args:
        chain: an MDP with one pair for each state, whose transitions are P.
        rewards: (states,).
        accuracy: the norm of the residual to aim for, as a share of that of the rewards.
    """
    scale = np.abs(rewards).max()
    if scale == 0:
        return rewards
    if isinstance(chain, TabularMDP) and not chain.transitions.has_canonical_format:
        matrix = chain.transitions.copy()
        matrix.sum_duplicates()
        chain = replace(chain, transitions=matrix)

    x, converged = _iterative_refinement(chain, discount, rewards / scale, accuracy)
    if converged:
        return x * scale
    if isinstance(chain, TabularMDP):
        from scipy.sparse.linalg import splu

        system = eye_array(len(x)) - discount * chain.transitions
        return splu(system.tocsc()).solve(rewards)
    return x * scale if x.any() else rewards  # one step of iteration, at least


def _iterative_refinement(chain: KnownMDP, discount: float, target: Array, accuracy: float) -> tuple[Array, bool]:
    """Restart BiCGSTAB on the true residual for as long as that halves it. Returns x, and whether it will do."""
    x = np.zeros(chain.n_states)
    residual = target
    first_error = float(np.linalg.norm(target))
    error = first_error
    with np.errstate(all="ignore"):
        while error > accuracy * first_error:
            candidate = x + _bicgstab(chain, discount, residual, accuracy * first_error / error / 3)
            residual = target - candidate + discount * chain.expect(candidate)
            candidate_error = float(np.linalg.norm(residual))
            if not candidate_error < error / 2:  # NaN ends it too
                break
            x = candidate
            error = candidate_error
    return x, error <= max(accuracy, ACCEPTABLE_ACCURACY) * first_error


def _bicgstab(chain: KnownMDP, discount: float, target: Array, accuracy: float) -> Array:
    """One run: compiled where the chain has a matrix, and otherwise SciPy's."""
    size = len(target)
    steps = min(KRYLOV_STEPS, 2 * size + 10)
    if isinstance(chain, TabularMDP):
        matrix = chain.transitions
        return preconditioned_bicgstab(matrix.indptr, matrix.indices, matrix.data, discount, target, accuracy, steps)

    from scipy.sparse.linalg import LinearOperator, bicgstab

    operator = LinearOperator((size, size), lambda x: x - discount * chain.expect(x), dtype=float)
    noise = np.random.default_rng(0).standard_normal(size) * np.abs(target).mean() / 100  # from 0, it can break down
    x, _ = bicgstab(operator, target, x0=noise, rtol=accuracy, maxiter=steps)
    return x
