"""Points between the nodes of a grid, as weighted sums of those nodes."""

from collections.abc import Sequence

import numpy as np

from policysearch.numerics.compute import Array


def grid_nodes(axes: Sequence[Array]) -> Array:
    """Every node (axes, nodes), with the last axis changing fastest."""
    return np.array(np.meshgrid(*axes, indexing="ij"), float).reshape(len(axes), -1)


def corners(axes: Sequence[Array], blended: Sequence[bool], points: Array) -> tuple[Array, Array]:
    """The numbers of the nodes around each point, and their weights in multilinear interpolation.

    A point beyond an axis's end counts as lying on it.

    Args:
        axes: the sorted values along each.
        blended: for each axis, whether to interpolate along it. Otherwise the nearest value has all the weight, and
            the lower one if two are as near.
        points: (axes, points).

    Returns:
        Two arrays (corners, points).

    >>> nodes, weights = corners([np.array([0.0, 10.0, 30.0])], [True], np.array([[15.0]]))
    >>> nodes.ravel().tolist(), weights.ravel().tolist()
    ([1, 2], [0.75, 0.25])
    """
    nodes = np.zeros((1, points.shape[1]), np.int32)
    weights = np.ones(nodes.shape)
    for axis, is_blended, values in zip(axes, blended, points, strict=True):
        nodes = nodes * len(axis)
        if is_blended and len(axis) > 1:
            lower = np.searchsorted(axis[1:-1], values).astype(np.int32)
            share = ((values - axis[lower]) / np.diff(axis)[lower]).clip(0, 1)
            nodes = np.vstack([nodes + lower, nodes + lower + 1])
            weights = np.vstack([weights * (1 - share), weights * share])
        else:
            nodes += np.searchsorted(midpoints(axis), values).astype(np.int32)
    return nodes, weights


def midpoints(axis: Array) -> Array:
    """Between neighbouring values, without the last digits that halving can leave."""
    halfway = (axis[:-1] + axis[1:]) / 2
    scale = 10.0 ** (12 - np.ceil(np.log10(np.abs(axis).max() or 1)))
    return np.rint(halfway * scale) / scale
