"""Compiled work on the rows of a sparse matrix. SciPy's own holds the GIL, and costs more than a small product.

The kernels take a CSR matrix as three arrays: `starts` is SciPy's `indptr`, `columns` its `indices`, and `data` the
entries. Their indices are cast to unsigned types, which spares numba the check for a negative index.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from policysearch.numerics.compute import Array, in_place, kernel, parallel_map, split

ENTRIES_PER_TASK = 300_000  # for the thread pool
ONE = np.uint64(1)  # a plain 1 would make an unsigned index signed again


def product(matrix: csr_array, vector: Array) -> Array:
    """`matrix @ vector`, shared out among the threads."""
    out = np.empty(matrix.shape[0])
    vector = np.ascontiguousarray(vector, float)
    ordered = matrix.has_canonical_format

    def multiply(rows: range) -> None:
        _multiply(matrix.indptr, matrix.indices, matrix.data, ordered, vector, out, rows.start, rows.stop)

    parallel_map(multiply, _tasks(len(out), matrix.nnz))
    return out


def product_of_rows(matrix: csr_array, rows: Array, vector: Array) -> Array:
    """`matrix[rows] @ vector`, with no copy of the rows."""
    out = np.empty(len(rows))
    vector = np.ascontiguousarray(vector, float)
    ordered = matrix.has_canonical_format

    def multiply(task: range) -> None:
        part = slice(task.start, task.stop)
        _multiply_rows(matrix.indptr, matrix.indices, matrix.data, ordered, vector, rows[part], out[part])

    parallel_map(multiply, _tasks(len(rows), matrix.nnz * len(rows) // matrix.shape[0]))
    return out


def take_rows(matrix: csr_array, rows: Array) -> csr_array:
    """`matrix[rows]`, shared out among the threads."""
    starts = _starts_of_rows(matrix.indptr, rows)
    columns = np.empty(starts[-1], matrix.indices.dtype)
    data = np.empty(starts[-1])

    def copy(task: range) -> None:
        _copy_rows(matrix.indptr, matrix.indices, matrix.data, rows, starts, columns, data, task.start, task.stop)

    parallel_map(copy, _tasks(len(rows), len(data)))
    taken = csr_array((data, columns, starts), shape=(len(rows), matrix.shape[1]))
    if matrix.has_canonical_format:
        taken.has_canonical_format = True  # which SciPy would otherwise scan the matrix to find out
    return taken


def _tasks(n_rows: int, n_entries: int) -> list[range]:
    """Ranges of rows: a few at most, and only one for a small matrix."""
    rows_per_task = n_rows * ENTRIES_PER_TASK // max(n_entries, 1)
    return split(n_rows, max(n_rows // 4, rows_per_task, 1))


@partial(in_place, fastmath={"reassoc", "contract"})  # a sum in any order can be vectorised
def dot(one: Array, start: int, other: Array, other_start: int, count: int) -> float:
    """The inner product of `count` elements of each array, from its own start."""
    total = 0.0
    for k in range(np.uint64(count)):
        total += one[np.uint64(start) + k] * other[np.uint64(other_start) + k]
    return total


@partial(in_place, inline="always")
def _row_dot(columns: Array, data: Array, ordered: bool, vector: Array, start: int, stop: int) -> float:
    """Σ data[i] x vector[columns[i]] for start ≤ i < stop. `ordered` says that those columns strictly increase."""
    count = stop - start
    entry = np.uint64(start)
    end = np.uint64(stop)
    if count > 16 and ordered and columns[end - ONE] - columns[entry] == count - 1:
        return dot(data, start, vector, columns[entry], count)  # the columns have no gaps, so they need not be read

    # Two sums, so that an addition need not wait for the one before it.
    even = 0.0
    odd = 0.0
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
def _multiply_rows(
    starts: Array, columns: Array, data: Array, ordered: bool, vector: Array, rows: Array, out: Array
) -> None:
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        out[i] = _row_dot(columns, data, ordered, vector, starts[row], starts[row + ONE])


@in_place
def sweep(columns: Array, data: Array, starts: Array, stops: Array, factors: Array, x: Array, upward: bool) -> None:
    """A Gauss-Seidel sweep in place: x[i] += factors[i] Σ_j A[i, j] x[j], one row after another.

    The sum is over the entries from `starts[i]` up to `stops[i]`, so it can be held to one side of the diagonal.
    `upward` goes from the first row to the last. The matrix must be in canonical format.
    """
    for k in range(len(x)):
        i = np.uint64(k if upward else len(x) - 1 - k)
        x[i] += factors[i] * _row_dot(columns, data, True, x, starts[i], stops[i])


@kernel
def _starts_of_rows(starts: Array, rows: Array) -> Array:
    """The `indptr` of a matrix with only these rows."""
    new_starts = np.zeros(len(rows) + 1, starts.dtype)
    for i, row in enumerate(rows):
        new_starts[i + 1] = new_starts[i] + starts[row + 1] - starts[row]
    return new_starts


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
        source = np.uint64(starts[rows[i]])
        target = np.uint64(new_starts[i])
        for k in range(np.uint64(new_starts[i + 1] - new_starts[i])):
            column = columns[source + k]
            entry = data[source + k]
            new_columns[target + k] = column
            new_data[target + k] = entry
