"""Compiled kernels, and the threads that run them.

Kernels release the GIL and run on an ordinary thread pool. Work is cut into pieces that do not depend
on the number of threads, so neither do the results.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from policysearch.errors import check_count
from policysearch.numerics.kernel_cache import compile_lazily

Array = NDArray[Any]
Item = TypeVar("Item")
Out = TypeVar("Out")
Progress = Callable[[int, int, str], None]  # told the work done, the work in all, and a remark
Function = TypeVar("Function", bound=Callable[..., Any])

TILE = 1024  # episodes that a kernel works through together, so that they stay in the cache
ZERO, ONE = np.float32(0), np.float32(1)  # a plain literal would widen a kernel's arithmetic to double

# Freeing one large block teaches glibc's allocator to keep the batches' arrays between steps. Otherwise
# it returns them to the system each time, and page faults take a third of a rollout.
np.empty(30 << 20, np.uint8)

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_kept: ContextVar[dict[object, Any]] = ContextVar("kept")


def kernel(function: Function) -> Function:
    """Compile a function with numba when it is first called, and cache the result on disk."""
    # NumPy's error model drops the check for division by zero, which would keep loops from vectorising.
    return compile_lazily(function, nogil=True, error_model="numpy")


def in_place(function: Function, **options: Any) -> Function:
    """A kernel that makes no arrays, and so need not count references, which costs more than a short loop."""
    return compile_lazily(function, nogil=True, error_model="numpy", _nrt=False, **options)


@intrinsic
def wide_vectors(typing: Any) -> Any:
    """In a kernel that is bound by arithmetic: use 512-bit registers where they exist. LLVM would stop at 256."""

    def mark(context: Any, builder: Any, *_: Any) -> Any:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')  # llvmlite's own `add` takes no strings
        return context.get_dummy_value()

    return numba.void(), mark


@kernel
def one_minus_exp(x: np.float32) -> np.float32:
    """1 - exp(-x) for x >= 0, to a relative 1e-6, in a form that vectorises.

    p(y) = 1 - exp(-y) comes from its Taylor series at y = x / 32. Then p(2y) = p(y) (2 - p(y)) doubles y five times.
    """
    y = min(x, np.float32(20)) * np.float32(1 / 32)
    tail = np.float32(1 / 6) - y * (np.float32(1 / 24) - y * np.float32(1 / 120))
    p = y * (ONE - y * (np.float32(1 / 2) - y * tail))
    for _ in range(5):
        p = p * (np.float32(2) - p)
    return p


def available_cores() -> int:
    """The cores that this process may use, within any Slurm allocation."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, int(os.environ.get("SLURM_CPUS_ON_NODE", cores)))


@contextmanager
def use_threads(threads: int | None) -> Iterator[None]:
    """Let `parallel_map` use this many threads, or every core for None.

    BLAS is held to one thread meanwhile, because its sums depend on how they are split.
    """
    count = available_cores() if threads is None else check_count("threads", threads, 1, 1024)
    pool = ThreadPoolExecutor(count) if count > 1 else None
    token = _pool.set(pool)
    kept_token = _kept.set({})
    try:
        with threadpool_limits(1):
            yield
    finally:
        _pool.reset(token)
        if pool:
            pool.shutdown(cancel_futures=True)
        for resource in _kept.get().values():
            resource.close()
        _kept.reset(kept_token)


def ensure_threads() -> AbstractContextManager[None]:
    """`use_threads` with one thread, unless this is within `use_threads` already."""
    return use_threads(1) if _kept.get(None) is None else nullcontext()


def kept_with_threads(key: object, make: Callable[[], Out]) -> Out:
    """Something that is made once within `use_threads`, and whose `close` is called when that ends."""
    kept = _kept.get()
    if key not in kept:
        kept[key] = make()
    return kept[key]


def thread_count() -> int:
    """How many items `parallel_map` works on at once."""
    pool = _pool.get()
    return pool._max_workers if pool else 1


def parallel_map(function: Callable[[Item], Out], items: Iterable[Item]) -> list[Out]:
    """The function's result for each item, in order. It runs in parallel only within `use_threads`."""
    work = list(items)
    pool = _pool.get()
    if pool and len(work) > 1:
        return list(pool.map(function, work))
    return list(map(function, work))


def split(count: int, most: int) -> list[range]:
    """Cut `range(count)` into near-equal pieces of at most `most`: one, or an even number to share out.

    >>> split(10, most=4)
    [range(0, 2), range(2, 5), range(5, 7), range(7, 10)]
    """
    if count <= most:
        return [range(count)]
    pairs_of_pieces = math.ceil(count / (2 * most))
    pieces = min(count, 2 * pairs_of_pieces)
    return [range(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
