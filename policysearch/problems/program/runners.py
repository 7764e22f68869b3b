"""One run of the user's command or Python function, in a process that can be stopped at any time."""

import math
import os
import re
import reprlib
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from numbers import Real
from pathlib import Path
from threading import Lock
from typing import IO, Any

from policysearch.usercode.loading import explain_exception, seeded
from policysearch.usercode.processes import Parcel, kill_family, start_workers

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
TAIL = 4096  # bytes that are read of what a command has printed
R_INDEX = "[1] "  # which R's print puts before a number


class RunFailed(Exception):
    """The message ends a sentence such as "With crews = 3 and seed 7, the model ..."."""


class Runner(ABC):
    """Several threads may call `run` at once.

    Args:
        time_limit: of one run, in seconds.
    """

    def __init__(self, time_limit: float) -> None:
        self.time_limit = time_limit
        self._running: set[int] = set()  # process ids
        self._is_closed = False
        self._lock = Lock()

    @abstractmethod
    def run(self, parameters: Mapping[str, Any], seed: int) -> float:
        """The return of one run.

        Raises:
            RunFailed: once all of the run's processes have ended.
        """

    def close(self) -> None:
        """End the runs that are under way, and start no more."""
        with self._lock:
            self._is_closed = True
            for pid in self._running:
                kill_family(pid)

    @contextmanager
    def _tracking(self, pid: int) -> Iterator[None]:
        with self._lock:
            self._running.add(pid)
            if self._is_closed:
                kill_family(pid)
        try:
            yield
        finally:
            with self._lock:
                self._running.discard(pid)

    def _too_slow(self) -> RunFailed:
        return RunFailed(f"was stopped after {self.time_limit:g} seconds; mend it, or raise problem.time_limit")


class CommandRunner(Runner):
    """It runs without a shell, so a value is never more than part of one argument.

    Args:
        command: in which {name} stands for a parameter, a setting or the seed.
        folder: where it runs.
    """

    def __init__(self, command: Sequence[str], settings: Mapping[str, Any], folder: Path, time_limit: float) -> None:
        super().__init__(time_limit)
        self.command = command
        self.settings = settings
        self.folder = folder

    def run(self, parameters: Mapping[str, Any], seed: int) -> float:
        values = {**self.settings, **parameters, "seed": seed}
        arguments = [PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), part) for part in self.command]
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            status = self._wait_for(arguments, output, errors)
            printed = _last_lines(output)
            complaints = _last_lines(errors)
        if status:
            said = f" ({' '.join((complaints or printed)[-3:])[-300:]})" if complaints or printed else ""
            raise RunFailed(f"{_describe_exit(status)}{said}; mend it")
        if not printed:
            raise RunFailed("printed nothing; let the last line that it prints be the return")
        with suppress(ValueError):
            value = float(printed[-1].removeprefix(R_INDEX))
            if math.isfinite(value):
                return value
        raise RunFailed(f"printed {printed[-1][-80:]!r} last; let that line be the return, as one number such as 12.5")

    def _wait_for(self, arguments: list[str], output: IO[bytes], errors: IO[bytes]) -> int:
        """Files take its output, since a pipe would stay open for as long as any process that it leaves behind."""
        try:
            process = subprocess.Popen(
                arguments,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise RunFailed(
                f"could not start ({error.strerror}); put its interpreter first in problem.command"
            ) from None
        try:
            with self._tracking(process.pid):
                return process.wait(self.time_limit)
        except subprocess.TimeoutExpired:
            raise self._too_slow() from None
        finally:
            kill_family(process.pid)
            process.wait()


class FunctionRunner(Runner):
    """Each run that is under way has a worker to itself, so that a crash or a hang can be pinned on it."""

    def __init__(self, function: Callable[..., Any], time_limit: float) -> None:
        super().__init__(time_limit)
        self.function = function
        try:
            self._parcel = Parcel(function)
        except Exception:  # its module holds something that cannot be copied, such as an open connection
            self._parcel = Parcel(function, by_value=False)
        self._idle: list[tuple[Any, int]] = []  # workers, with their process ids

    def run(self, parameters: Mapping[str, Any], seed: int) -> float:
        try:
            worker, pid = self._idle.pop()
        except IndexError:
            worker, pid = self._start_worker()
        try:
            with self._tracking(pid):
                answer = self._parcel.submit(worker, _call, self.function, parameters, seed).result(self.time_limit)
        except BaseException as error:
            _stop(worker, pid)
            if isinstance(error, TimeoutError):
                raise self._too_slow() from None
            if isinstance(error, BrokenExecutor):
                raise RunFailed("crashed its process, or ran out of memory; mend it") from None
            raise
        self._idle.append((worker, pid))
        if isinstance(answer, RunFailed):
            raise answer
        return answer

    def close(self) -> None:
        super().close()
        with suppress(IndexError):
            while True:
                _stop(*self._idle.pop())

    def _start_worker(self) -> tuple[Any, int]:
        """The time that this takes does not count against a run."""
        worker = start_workers(1, idle_seconds=None)
        try:
            return worker, self._parcel.submit(worker, _lead_own_group).result()
        except Exception as error:
            worker.shutdown(kill_workers=True)
            raise RunFailed(
                f"could not be loaded in a process of its own ({explain_exception(error)}); mend it"
            ) from None


def _stop(worker: Any, pid: int) -> None:
    kill_family(pid)
    worker.shutdown(kill_workers=True)


def _lead_own_group() -> int:
    with suppress(AttributeError):  # Windows has no groups
        os.setsid()
    return os.getpid()


def _call(function: Callable[..., Any], parameters: Mapping[str, Any], seed: int) -> float | RunFailed:
    """In a worker. A failure is returned, so that it is told apart from one of the worker itself."""
    try:
        with seeded(seed):
            answer = function(dict(parameters), seed)
    except (Exception, SystemExit) as error:
        return RunFailed(f"raised {explain_exception(error)}; mend it")
    if not isinstance(answer, Real) or not math.isfinite(answer):
        return RunFailed(f"returned {reprlib.repr(answer)}; let it return one finite number")
    return float(answer)


def _last_lines(file: IO[bytes]) -> list[str]:
    file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL))
    lines = file.read().decode("utf-8-sig", errors="replace").splitlines()
    return [line.strip() for line in lines if line.strip()]


def _describe_exit(status: int) -> str:
    if status > 0:
        return f"failed with exit status {status}"
    return f"crashed ({signal.strsignal(-status)})"
