"""Compiled work on the rows of a sparse matrix. SciPy's own holds the GIL, and costs more than a small product."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from policysearch.numerics.compute import Array, in_place, kernel, parallel_map, split

PIECE = 300_000  # entries in one task for the thread pool
ONE = np.uint64(1)  # unsigned indices need no check for a negative one


def product(matrix: csr_array, vector: Array) -> Array:
    out, vector = np.empty(matrix.shape[0]), np.ascontiguousarray(vector, float)
    parts = matrix.indptr, matrix.indices, matrix.data, matrix.has_canonical_format, vector, out
    parallel_map(lambda piece: _multiply(*parts, piece.start, piece.stop), _pieces(len(out), matrix.nnz))
    return out


def take_rows(matrix: csr_array, rows: Array) -> csr_array:
    starts = _starts(matrix.indptr, rows)
    columns, data = np.empty(starts[-1], matrix.indices.dtype), np.empty(starts[-1])
    parts = matrix.indptr, matrix.indices, matrix.data, rows, starts, columns, data
    parallel_map(lambda piece: _copy_rows(*parts, piece.start, piece.stop), _pieces(len(rows), len(data)))
    taken = csr_array((data, columns, starts), (len(rows), matrix.shape[1]))
    if matrix.has_canonical_format:
        taken.has_canonical_format = True
    return taken


def _pieces(rows: int, entries: int) -> list[range]:
    return split(rows, max(rows // 4, rows * PIECE // max(entries, 1), 1))


@partial(in_place, fastmath={"reassoc", "contract"})  # a sum in any order can be vectorised
def dot(one: Array, start: int, other: Array, other_start: int, count: int) -> float:
    total = 0.0
    for k in range(np.uint64(count)):
        total += one[np.uint64(start) + k] * other[np.uint64(other_start) + k]
    return total


@partial(in_place, inline="always")
def _row_dot(columns: Array, data: Array, ordered: bool, vector: Array, start: int, stop: int) -> float:
    """Of the entries from `start` to `stop`. Where `ordered` columns have no gaps, they need not be read."""
    count, entry, end = stop - start, np.uint64(start), np.uint64(stop)
    if count > 16 and ordered and columns[end - ONE] - columns[entry] == count - 1:
        return dot(data, start, vector, columns[entry], count)
    even, odd = 0.0, 0.0
    while entry + ONE < end:
        even += data[entry] * vector[np.uint32(columns[entry])]
        odd += data[entry + ONE] * vector[np.uint32(columns[entry + ONE])]
        entry += ONE + ONE
    if entry < end:
        even += data[entry] * vector[np.uint32(columns[entry])]
    return even + odd


@in_place
def _multiply(
    starts: Array, columns: Array, data: Array, ordered: bool, vector: Array, out: Array, first: int, last: int
) -> None:
    for row in range(np.uint64(first), np.uint64(last)):
        out[row] = _row_dot(columns, data, ordered, vector, starts[row], starts[row + ONE])


@in_place
def sweep(columns: Array, data: Array, starts: Array, stops: Array, factors: Array, x: Array, upward: bool) -> None:
    """x[i] += factors[i] x the product of x with part of row i, one row after another."""
    for k in range(len(x)):
        i = np.uint64(k if upward else len(x) - 1 - k)
        x[i] += factors[i] * _row_dot(columns, data, True, x, starts[i], stops[i])


@kernel
def _starts(starts: Array, rows: Array) -> Array:
    new = np.zeros(len(rows) + 1, starts.dtype)
    for i, row in enumerate(rows):
        new[i + 1] = new[i] + starts[row + 1] - starts[row]
    return new


@kernel
def _copy_rows(
    starts: Array,
    columns: Array,
    data: Array,
    rows: Array,
    new_starts: Array,
    new_columns: Array,
    new_data: Array,
    first: int,
    last: int,
) -> None:
    for i in range(first, last):
        source, target = np.uint64(starts[rows[i]]), np.uint64(new_starts[i])
        for k in range(np.uint64(new_starts[i + 1] - new_starts[i])):
            new_columns[target + k], new_data[target + k] = columns[source + k], data[source + k]
