"""BiCGSTAB (van der Vorst 1992) for (I - γP) x = b, compiled for a sparse P.

Its preconditioner is a Gauss-Seidel sweep up the states and one down, which follow a population's drift in either
direction. By Eisenstat's (1981) trick, both together with the product by P cost only one product.
"""

import numpy as np

from policysearch.core.random import scramble
from policysearch.numerics.compute import Array, kernel
from policysearch.numerics.sparse import dot, sweep


@kernel
def preconditioned_bicgstab(
    starts: Array, columns: Array, data: Array, discount: float, target: Array, accuracy: float, steps: int
) -> Array:
    """The solution x, or the last iterate. The one-letter names are van der Vorst's.

    Args:
        starts, columns, data: P as a CSR matrix in canonical format.
        target: (states,) b.
        accuracy: the share of the preconditioned residual's norm that may be left.
        steps: the most iterations.
    """
    size = len(target)
    lower_stops, upper_starts, inverse_diagonal = _split_at_diagonal(starts, columns, data, discount)
    factors = discount * inverse_diagonal
    shadow = np.empty(size)  # the shadow residual; a pseudo-random one is unlikely to cause a breakdown
    for i in range(size):
        shadow[i] = np.int64(scramble(i)) * 2.0**-63
    x = np.zeros(size)
    r = inverse_diagonal * target
    v = np.empty(size)
    t = np.empty(size)
    swept_down = np.empty(size)

    def multiply(vector: Array, out: Array) -> None:
        """Write the product of the preconditioned matrix and the vector to `out`."""
        for i in range(size):
            swept_down[i] = vector[i]
        sweep(columns, data, upper_starts, starts[1:], factors, swept_down, False)
        for i in range(size):
            out[i] = vector[i] - swept_down[i]
        sweep(columns, data, starts, lower_stops, factors, out, True)
        for i in range(size):
            out[i] += swept_down[i]

    sweep(columns, data, starts, lower_stops, factors, r, True)
    p = r.copy()
    rho = dot(shadow, 0, r, 0, size)
    squared_tolerance = accuracy**2 * dot(r, 0, r, 0, size)

    def take_step(length: float, direction: Array, image: Array) -> bool:
        """Move x along a direction, whose product with the matrix is `image`. Returns whether to stop, as on NaN."""
        for i in range(size):
            x[i] += length * direction[i]
            r[i] -= length * image[i]
        return not dot(r, 0, r, 0, size) > squared_tolerance

    for _ in range(steps):
        multiply(p, v)
        alpha = rho / dot(shadow, 0, v, 0, size)
        if take_step(alpha, p, v):
            break
        multiply(r, t)
        omega = dot(t, 0, r, 0, size) / dot(t, 0, t, 0, size)
        if take_step(omega, r, t):
            break
        previous_rho = rho
        rho = dot(shadow, 0, r, 0, size)
        beta = rho / previous_rho * alpha / omega
        for i in range(size):
            p[i] = r[i] + beta * (p[i] - omega * v[i])
    sweep(columns, data, upper_starts, starts[1:], factors, x, False)  # back from the preconditioned unknowns
    return x


@kernel
def _split_at_diagonal(starts: Array, columns: Array, data: Array, discount: float) -> tuple[Array, Array, Array]:
    """For each row: where its entries left of the diagonal stop, where the right ones start, and 1 / (1 - γP_ii)."""
    size = len(starts) - 1
    lower_stops = starts[:-1].copy()
    upper_starts = starts[:-1].copy()
    inverse_diagonal = np.ones(size)
    for i in range(size):
        low = starts[i]
        high = starts[i + 1]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if columns[middle] < i else (low, middle)
        lower_stops[i] = low
        upper_starts[i] = low
        if low < starts[i + 1] and columns[low] == i:
            upper_starts[i] = low + 1
            inverse_diagonal[i] = 1 / (1 - discount * data[low])
    return lower_stops, upper_starts, inverse_diagonal
