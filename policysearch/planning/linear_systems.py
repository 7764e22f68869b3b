"""A Markov chain's values, as the solution of (I - γP) x = rewards."""

from dataclasses import replace

import numpy as np
from scipy.sparse import eye_array

from policysearch.core.mdp import KnownMDP, TabularMDP
from policysearch.core.random import scramble
from policysearch.numerics.compute import Array, kernel
from policysearch.numerics.sparse import dot, sweep

KRYLOV_STEPS = 500


def solve_linear(chain: KnownMDP, discount: float, rewards: Array, accuracy: float = 1e-10) -> Array:
    """To within `accuracy` of the rewards.

    BiCGSTAB needs no more memory than the chain. Where it stalls, as it can on a long cycle, a sparse LU
    factorisation has little fill.
    """
    scale = np.abs(rewards).max()
    if scale == 0:
        return rewards
    if isinstance(chain, TabularMDP) and not chain.transitions.has_canonical_format:
        (matrix := chain.transitions.copy()).sum_duplicates()
        chain = replace(chain, transitions=matrix)
    target, x = rewards / scale, np.zeros(chain.n_states)
    residual, error = target, (first := float(np.linalg.norm(target)))
    with np.errstate(all="ignore"):
        while error > accuracy * first:
            better = x + _krylov(chain, discount, residual, accuracy * first / error / 3)
            residual = target - better + discount * chain.expect(better)
            if not (left := float(np.linalg.norm(residual))) < error / 2:
                break
            x, error = better, left
    if error <= max(accuracy, 1e-6) * first:
        return x * scale
    if isinstance(chain, TabularMDP):
        from scipy.sparse.linalg import splu

        return splu((eye_array(len(x)) - discount * chain.transitions).tocsc()).solve(rewards)
    return x * scale if x.any() else rewards  # one step of iteration, at least


def _krylov(chain: KnownMDP, discount: float, target: Array, accuracy: float) -> Array:
    size, steps = len(target), min(KRYLOV_STEPS, 2 * len(target) + 10)
    if isinstance(chain, TabularMDP):
        matrix = chain.transitions
        return _bicgstab(matrix.indptr, matrix.indices, matrix.data, discount, target, accuracy, steps)
    from scipy.sparse.linalg import LinearOperator, bicgstab

    operator = LinearOperator((size, size), lambda x: x - discount * chain.expect(x), dtype=float)
    noise = np.random.default_rng(0).standard_normal(size) * np.abs(target).mean() / 100  # from 0, it can break down
    return bicgstab(operator, target, noise, rtol=accuracy, maxiter=steps)[0]


@kernel
def _bicgstab(
    starts: Array, columns: Array, data: Array, discount: float, target: Array, accuracy: float, steps: int
) -> Array:
    """Van der Vorst (1992), between a Gauss-Seidel sweep up the states and one down, which follow a population's drift
    in either direction. By Eisenstat's (1981) trick, both together cost one product."""
    size = len(target)
    below, above, inverse, shadow = starts[:-1].copy(), starts[:-1].copy(), np.ones(size), np.empty(size)
    for i in range(size):
        low, high = starts[i], starts[i + 1]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if columns[middle] < i else (low, middle)
        below[i] = above[i] = low
        if low < starts[i + 1] and columns[low] == i:
            above[i], inverse[i] = low + 1, 1 / (1 - discount * data[low])
        shadow[i] = np.int64(scramble(i)) * 2.0**-63
    x, v, t, down, r, factors = (
        np.zeros(size),
        np.empty(size),
        np.empty(size),
        np.empty(size),
        inverse * target,
        discount * inverse,
    )

    def apply(vector: Array, out: Array) -> None:
        for i in range(size):
            down[i] = vector[i]
        sweep(columns, data, above, starts[1:], factors, down, False)
        for i in range(size):
            out[i] = vector[i] - down[i]
        sweep(columns, data, starts, below, factors, out, True)
        for i in range(size):
            out[i] += down[i]

    sweep(columns, data, starts, below, factors, r, True)
    p, rho, enough = r.copy(), dot(shadow, 0, r, 0, size), accuracy**2 * dot(r, 0, r, 0, size)

    def advance(length: float, direction: Array, image: Array) -> bool:
        for i in range(size):
            x[i] += length * direction[i]
            r[i] -= length * image[i]
        return not dot(r, 0, r, 0, size) > enough

    for _ in range(steps):
        apply(p, v)
        alpha = rho / dot(shadow, 0, v, 0, size)
        if advance(alpha, p, v):
            break
        apply(r, t)
        omega = dot(t, 0, r, 0, size) / dot(t, 0, t, 0, size)
        if advance(omega, r, t):
            break
        rho, before = dot(shadow, 0, r, 0, size), rho
        for i in range(size):
            p[i] = r[i] + rho / before * alpha / omega * (p[i] - omega * v[i])
    sweep(columns, data, above, starts[1:], factors, x, False)
    return x
