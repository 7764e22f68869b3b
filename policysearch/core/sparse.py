"""Compiled work on the rows of a sparse matrix. SciPy's own holds the GIL, and costs more than a small product."""

import numba
import numpy as np
from scipy.sparse import csr_array

from policysearch.core.compute import Array, kernel, parallel_map, split

PIECE = 300_000  # entries in one task for the thread pool


def product(matrix: csr_array, vector: Array) -> Array:
    rows, out = len(matrix.indptr) - 1, np.empty(len(matrix.indptr) - 1)
    parts = matrix.indptr, matrix.indices, matrix.data, np.ascontiguousarray(vector, float), out
    if len(matrix.data) <= PIECE:
        multiply(*parts, 0, rows)
    else:
        pieces = split(rows, max(rows // 8, rows * PIECE // len(matrix.data), 1))
        parallel_map(lambda piece: multiply(*parts, piece.start, piece.stop), pieces)
    return out


def take_rows(matrix: csr_array, rows: Array) -> csr_array:
    return csr_array(_take_rows(matrix.indptr, matrix.indices, matrix.data, rows), (len(rows), matrix.shape[1]))


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})  # a sum in any order can be vectorised
def multiply(starts: Array, columns: Array, data: Array, vector: Array, out: Array, first: int, last: int) -> None:
    for row in range(np.uint64(first), np.uint64(last)):
        total = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
            total += data[entry] * vector[np.uint32(columns[entry])]
        out[row] = total


@kernel
def _take_rows(starts: Array, columns: Array, data: Array, rows: Array) -> tuple[Array, Array, Array]:
    new_starts = np.zeros(len(rows) + 1, starts.dtype)
    for i, row in enumerate(rows):
        new_starts[i + 1] = new_starts[i] + starts[row + 1] - starts[row]
    new_columns, new_data = np.empty(new_starts[-1], columns.dtype), np.empty(new_starts[-1])
    for i, row in enumerate(rows):
        source, target = np.uint64(starts[row]), np.uint64(new_starts[i])
        for k in range(np.uint64(starts[row + 1] - starts[row])):
            new_columns[target + k], new_data[target + k] = columns[source + k], data[source + k]
    return new_data, new_columns, new_starts
