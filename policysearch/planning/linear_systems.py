"""A Markov chain's values, as the solution of (I - γP) x = rewards."""

from collections.abc import Callable

import numba
import numpy as np
from scipy.sparse import eye_array

from policysearch.core.compute import Array
from policysearch.core.mdp import KnownMDP, TabularMDP
from policysearch.core.random import scramble
from policysearch.core.sparse import multiply

KRYLOV_STEPS = 500


def solve_linear(
    chain: KnownMDP, discount: float, rewards: Array, up_to_constant: bool = False, accuracy: float = 1e-10
) -> Array:
    """To within `accuracy` of the rewards. Solving `up_to_constant` takes away the eigenvalue 1 - γ, the one that
    slows convergence most.

    BiCGSTAB needs no more memory than the chain. It stalls where the chain moves in small steps along
    a line or a cycle, and there a sparse LU factorisation has little fill.
    """
    size, scale = chain.n_states, np.abs(rewards).max()
    if scale == 0:
        return rewards

    def apply(x: Array) -> Array:
        return x - discount * chain.expect(x - x.mean() if up_to_constant else x)

    target, x, steps = rewards / scale, np.zeros(size), min(KRYLOV_STEPS, 2 * size + 10)
    residual, error = target, (first := float(np.linalg.norm(target)))
    with np.errstate(all="ignore"):
        while error > accuracy * first:
            if isinstance(chain, TabularMDP):
                rows = chain.transitions.indptr, chain.transitions.indices, chain.transitions.data
                better = x + _bicgstab(*rows, discount, up_to_constant, residual, accuracy * first / 2, steps)
            else:
                better = x + _bicgstab_of(apply, residual, accuracy * first / 2, steps)
            if not (left := float(np.linalg.norm(residual := target - apply(better)))) < max(
                error / 100, accuracy * first
            ):
                break
            x, error = better, left
    if error <= max(accuracy, 1e-6) * first:
        return x * scale
    if isinstance(chain, TabularMDP):
        from scipy.sparse.linalg import splu

        return splu((eye_array(size) - discount * chain.transitions).tocsc()).solve(rewards)
    return x * scale if x.any() else rewards  # one step of iteration, at least


def _bicgstab_of(apply: Callable[[Array], Array], target: Array, enough: float, steps: int) -> Array:
    """For a chain without a matrix. It starts from noise: with a constant or sparse first residual it breaks down."""
    from scipy.sparse.linalg import LinearOperator, bicgstab

    noise = np.random.default_rng(0).standard_normal(size := len(target)) * np.abs(target).mean() / 100
    return bicgstab(
        LinearOperator((size, size), apply, dtype=float), target, noise, rtol=0, atol=enough, maxiter=steps
    )[0]


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _bicgstab(
    starts: Array, columns: Array, data: Array, discount: float, centred: bool, target: Array, enough: float, steps: int
) -> Array:
    """Van der Vorst (1992). On a small chain, SciPy's spends most of its time in Python."""
    size = len(target)
    x, r, p, v, t, shadow = np.zeros(size), target.copy(), target.copy(), np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        shadow[i] = np.int64(scramble(i)) * 2.0**-63

    def apply(vector: Array, out: Array) -> None:
        multiply(starts, columns, data, vector, out, 0, size)
        mean = vector.sum() / size if centred else 0.0
        for i in range(size):
            out[i] = vector[i] - discount * (out[i] - mean)

    def dot(one: Array, other: Array) -> float:
        total = 0.0
        for i in range(size):
            total += one[i] * other[i]
        return total

    def advance(length: float, direction: Array, image: Array) -> bool:
        for i in range(size):
            x[i] += length * direction[i]
            r[i] -= length * image[i]
        return not dot(r, r) > enough**2

    rho = dot(shadow, r)
    for _ in range(steps):
        apply(p, v)
        alpha = rho / dot(shadow, v)
        if advance(alpha, p, v):
            break
        apply(r, t)
        omega = dot(t, r) / dot(t, t)
        if advance(omega, r, t):
            break
        rho, before = dot(shadow, r), rho
        for i in range(size):
            p[i] = r[i] + rho / before * alpha / omega * (p[i] - omega * v[i])
    return x
