"""Seed dispersal on a tree, in two passes rather than by a matrix of reaches x reaches.

The weight w[i, j] of reach i's seeds in reach j is a product over the reaches on the path between them: each one's
downstream rate where the seed travels down it, and its upstream rate where it travels up.
"""

import numpy as np

from policysearch.ecosystems.tamarisk.constants import DOWNSTREAM, FECUNDITY, UPSTREAM
from policysearch.numerics.compute import Array, in_place, kernel, wide_vectors


@kernel
def seed_rain(plants: Array, order: Array, below: Array, rates: Array) -> Array:
    """Σ_i fecundity[i] plants[i] w[i, j] over the other reaches i, for each reach j and episode."""
    return disperse(plants, order, below, rates[:, FECUNDITY], rates[:, UPSTREAM], rates[:, DOWNSTREAM])


@kernel
def disperse(plants: Array, order: Array, below: Array, output: Array, up: Array, down: Array) -> Array:
    """Σ_i output[i] plants[i] w[i, j] over the other reaches i. Swapping `up` and `down` transposes w.

    Args:
        order, below: as in `River`.
        output, up, down: (reaches,).
    """
    inflow = np.zeros_like(plants)
    _gather_downstream(plants, order, below, output, down, inflow)
    _share_upstream(plants, order, below, output, up, down, inflow, np.empty_like(plants))
    return inflow


@in_place
def _gather_downstream(plants: Array, order: Array, below: Array, output: Array, down: Array, inflow: Array) -> None:
    """Fill `inflow` with the seeds that come to the top of each reach from its tributaries."""
    wide_vectors()
    for k in range(len(order) - 1, 0, -1):
        reach = np.uint64(order[k])
        lower = np.uint64(below[reach])
        shed, falling = output[reach], down[reach]
        for e in range(plants.shape[1]):
            inflow[lower, e] += falling * (shed * plants[reach, e] + inflow[reach, e])


@in_place
def _share_upstream(
    plants: Array, order: Array, below: Array, output: Array, up: Array, down: Array, inflow: Array, offered: Array
) -> None:
    """Turn `inflow` into the seeds that land in each reach.

    `offered` is filled with all that comes to the top of a reach, from below and from its tributaries.
    """
    wide_vectors()
    outlet = np.uint64(order[0])
    shed, climbing, falling = output[outlet], up[outlet], down[outlet]
    for e in range(plants.shape[1]):
        arrived = inflow[outlet, e]
        offered[outlet, e] = climbing * (shed * plants[outlet, e]) + arrived
        inflow[outlet, e] = falling * arrived
    for k in range(1, len(order)):
        reach = np.uint64(order[k])
        top, mouth = offered[reach], offered[np.uint64(below[reach])]
        shed, climbing, falling = output[reach], up[reach], down[reach]
        for e in range(plants.shape[1]):
            own = shed * plants[reach, e]
            arrived = inflow[reach, e]
            rising = abs(mouth[e] - falling * (own + arrived))  # rounding may leave it just below 0
            top[e] = climbing * (own + rising) + arrived
            inflow[reach, e] = falling * arrived + climbing * rising
