"""Listing a river's states.

A reach's *content* is its pair of counts. A state's index has the contents as digits, reach 0 the highest.
`slots` is an array (reaches,), but for the functions of one reach.
"""

import math
from functools import reduce

import numpy as np
from scipy.special import comb

from policysearch.numerics.compute import Array, kernel


def reach_contents(slots: int) -> tuple[Array, Array]:
    """The tamarisk and native counts of each content of one reach."""
    tamarisk, occupied = np.triu_indices(slots + 1)
    return tamarisk, occupied - tamarisk


@kernel
def content_index(tamarisk: Array, native: Array, slots: Array) -> Array:
    """The inverse of `reach_contents`, for numbers or arrays."""
    return tamarisk * (2 * slots + 3 - tamarisk) // 2 + native


def content_counts(slots: Array) -> list[int]:
    return [math.comb(size + 2, 2) for size in slots.tolist()]


def strides(slots: Array) -> Array:
    """What one step in each reach's content adds to the index."""
    return np.cumprod([1, *content_counts(slots)[:0:-1]])[::-1].copy()


def index(states: Array, slots: Array) -> Array:
    tamarisk, native = np.split(states, 2)
    return strides(slots) @ content_index(tamarisk, native, slots[:, None])


def list_states(slots: Array) -> Array:
    digits = np.indices(content_counts(slots), np.int32).reshape(len(slots), -1)
    states = np.empty((2, *digits.shape), np.int32)
    for reach, size in enumerate(slots.tolist()):
        states[:, reach] = np.take(reach_contents(size), digits[reach], axis=1)
    return states.reshape(2 * len(slots), -1)


def start_distribution(slots: Array) -> Array:
    """Each slot is empty, native or tamarisk with equal chances."""

    def multinomial(size: int) -> Array:
        tamarisk, native = reach_contents(size)
        return comb(size, tamarisk) * comb(size - tamarisk, native) / 3.0**size

    return reduce(np.kron, map(multinomial, slots.tolist()))
