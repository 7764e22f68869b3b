"""Worker processes, for a problem whose step is Python or R and so cannot share the cores through threads.

A task gives the same result wherever it runs. So tasks run in this process until enough time has gone by to be worth
starting workers, and they stay here if the problem cannot be copied to one.
"""

import logging
import time
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Future
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.digest import digest
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Item, Out, kept_with_threads, parallel_map, thread_count
from policysearch.usercode.loading import explain_exception, user_code_lock
from policysearch.usercode.processes import Parcel, has_shared_workers, shared_workers, stop_shared_workers

PATIENCE = 0.5  # seconds that tasks wait for each other, in all, before workers are started
BRIEF_PATIENCE = 0.1  # and before those that are up already get the problem
POLL = 0.02  # seconds between looks at whether they are ready
PROBE_EPISODES = 4
PROBE_STEPS = 3

_log = logging.getLogger(__name__)


def map_on(problem: Problem, function: Callable[[Item], Out], items: Iterable[Item]) -> list[Out]:
    """As `parallel_map`, for a function that steps this problem and changes nothing outside itself."""
    work = list(items)
    if len(work) < 2 or process_count(problem) == 1:
        return parallel_map(function, work)
    try:
        return parallel_map(partial(_crew(problem).run, function), work)
    except KeyboardInterrupt:
        stop_shared_workers()
        raise


def process_count(problem: Problem) -> int:
    """How many processes may work on the problem at once."""
    if not problem.in_processes or thread_count() == 1 or _crew(problem).has_failed:
        return 1
    return thread_count()


def _crew(problem: Problem) -> "_Crew":
    """Each command makes a new one, since the user's data may have changed since the last."""
    return kept_with_threads(id(problem), partial(_Crew, problem, thread_count()))


class _Crew:
    """The workers' copy of one problem. Several threads call `run`, and each waits for one task."""

    def __init__(self, problem: Problem, size: int) -> None:
        self.problem = problem
        self.size = size
        self.has_failed = False
        self._parcel: Parcel | None = None
        self._probes: list[Future] = []
        self._expected: str | None = None  # of a probe, unless the problem does not repeat
        self._has_replaced_workers = False
        self._waited = 0.0
        self._patience = BRIEF_PATIENCE if has_shared_workers(size) else PATIENCE
        self._here = Lock()  # held by the task that runs in this process
        self._starting = Lock()

    def run(self, function: Callable[[Item], Out], item: Item) -> Out:
        while not self._is_ready():
            started = time.perf_counter()
            is_free = self._here.acquire(timeout=POLL)
            self._waited += time.perf_counter() - started
            if is_free:
                try:
                    return function(item)
                finally:
                    self._here.release()
        return self._run_there(function, item)

    def close(self) -> None:
        if self._parcel:
            self._parcel.close()

    def _run_there(self, function: Callable[[Item], Out], item: Item) -> Out:
        try:
            return self._submit(function, item).result()
        except BrokenExecutor:
            stop_shared_workers()
            raise PolicySearchError(
                f"A process that ran {self.problem.name} crashed or ran out of memory; try threads=1 to see why."
            ) from None
        except Exception:  # a fault in the model is raised here too, with its cause; any other lay in the copy
            with self._here:
                result = function(item)
            self.has_failed = True
            return result

    def _is_ready(self) -> bool:
        """Whether the workers are up, and their copy behaves as the problem does."""
        if self.has_failed or self._waited < self._patience:
            return False
        with self._starting:
            if self.has_failed:  # another thread found that out while this one waited
                return False
            try:
                if not self._parcel:
                    self._copy_problem()
                return self._check_workers()
            except Exception:  # such as an open connection, which cannot be copied
                _log.debug("%s runs in this process alone", self.problem.name, exc_info=True)
                self.has_failed = True
                return False

    def _copy_problem(self) -> None:
        with user_code_lock:
            self._parcel = Parcel(self.problem, parts=["posed_from"] if self.problem.posed_from else [])
        first, second = _probe(self.problem), _probe(self.problem)
        self._expected = first if first == second else None

    def _check_workers(self) -> bool:
        """Whether the workers have passed their probes yet.

        They outlive commands, so an earlier one may have left them dead or spoilt. Workers that fail are therefore
        replaced once, and only a second failure is put down to the problem, and raised.
        """
        try:
            if not self._probes:
                self._probes = [self._submit(_probe, self.problem) for _ in range(self.size)]
            if not all(probe.done() for probe in self._probes):
                return False
            found = {probe.result() for probe in self._probes}
            if self._expected is not None and found != {self._expected}:
                raise RuntimeError("the workers' copy takes other steps")
        except Exception:
            if self._has_replaced_workers:
                raise
            stop_shared_workers()
            self._has_replaced_workers = True
            self._probes = []
            return False
        return True

    def _submit(self, function: Callable[..., Any], item: Any) -> Future:
        assert self._parcel
        return self._parcel.submit(shared_workers(self.size), _call, function, item)


def _call(function: Callable[[Item], Out], item: Item) -> Out:
    """In a worker. An exception goes back as text, since one that cannot be unpickled would pass for a crash."""
    try:
        return function(item)
    except Exception as error:
        raise RuntimeError(explain_exception(error)) from None


def _probe(problem: Problem) -> str:
    """A hash of a few steps under random actions."""
    draws = Draws.for_episodes(0, Stream.MODEL, range(PROBE_EPISODES))
    states = problem.start(draws)
    seen: list[Any] = []
    for step in range(PROBE_STEPS):
        scores = draws.uniform(len(problem.actions.options)).astype(np.float32) - 0.5
        outcome = problem.step(states, problem.menu(states).best(scores), draws.at(step))
        states = outcome.states
        seen += [problem.observe(states), outcome.rewards]
        if outcome.done is not None and outcome.done.any():
            break
    return digest(seen)
