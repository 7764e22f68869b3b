"""Other processes: joblib's workers, copying the user's code to them, and leaving none behind."""

import io
import marshal
import os
import pickle
import random
import signal
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock, Thread
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
import psutil
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from policysearch.usercode.scanning import is_input

WHOLE = "(all)"  # the name by which a task refers to a parcel's object
IDLE_SECONDS = 120  # after which a worker ends; it is started again when there is work

_shared: dict[int, ProcessPoolExecutor] = {}  # by their number
_sharing = Lock()
_pickling = Lock()  # cloudpickle's list of the modules to copy is global


def start_workers(count: int, idle_seconds: float | None = IDLE_SECONDS) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, timeout=idle_seconds, initializer=_end_with, initargs=(os.getpid(),))


def shared_workers(count: int) -> ProcessPoolExecutor:
    """Workers that stay up from one command to the next, as in a sweep or a notebook."""
    with _sharing:
        if count not in _shared:
            _shared[count] = start_workers(count)
        return _shared[count]


def has_shared_workers(count: int) -> bool:
    return count in _shared


def stop_shared_workers() -> None:
    with _sharing:
        while _shared:
            _, workers = _shared.popitem()
            workers.shutdown(kill_workers=True)


def kill_family(pid: int) -> None:
    """End a process and all that it started. If it leads a process group, that includes any that it left behind."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                member.kill()
    with suppress(OSError, AttributeError):  # Windows has no groups
        os.killpg(pid, signal.SIGKILL)


def _end_with(parent: int) -> None:
    """In a worker: end with the parent, even if that is killed outright."""

    def watch() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        for child in psutil.Process().children():
            kill_family(child.pid)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


class Parcel:
    """A copy of an object, which each worker loads once. Tasks that refer to the object then get that copy.

    The user's modules are copied as they are now, and not imported again, since a script may have changed a global.

    Args:
        by_value: False to have the workers import the user's modules after all.
        parts: the names of the object's attributes that tasks may refer to as well, and so need not carry.
    """

    def __init__(self, content: object, by_value: bool = True, parts: Sequence[str] = ()) -> None:
        self._names = {id(getattr(content, name)): name for name in parts} | {id(content): WHOLE}
        self.content = content
        self._modules = _users_modules()
        self._copied = list(self._modules.values()) if by_value else []
        pickled = io.BytesIO()
        with _copying(self._copied):
            _Pickler(pickled).dump(content)
        surroundings = Path.cwd(), sys.path, dict(os.environ), list(self._modules)
        with tempfile.NamedTemporaryFile(prefix="policysearch-", delete=False) as file:
            pickle.dump((surroundings, pickled.getvalue()), file)
        self.path = file.name
        self.close = weakref.finalize(self, Path(self.path).unlink, missing_ok=True)

    def submit(self, workers: ProcessPoolExecutor, function: Callable[..., Any], *arguments: Any) -> Future:
        buffer = io.BytesIO()
        with _copying(self._copied):
            _TaskPickler(buffer, self._names).dump(partial(function, *arguments))
        return workers.submit(_run_task, self.path, buffer.getvalue())


class _Pickler(cloudpickle.Pickler):
    """A copy of a random generator would give every worker the same numbers, so each gets a new one instead."""

    def reducer_override(self, part: Any) -> Any:
        for module, function in ((np.random, "normal"), (random, "random")):
            if part is getattr(module, function).__self__:  # a global generator, which the product seeds
                return _global_generator, (module, function)
        if isinstance(part, np.random.Generator):
            return np.random.default_rng, ()
        if type(part) in (np.random.RandomState, random.Random):
            return type(part), ()
        if isinstance(part, CodeType):  # cloudpickle would drop the name of its file, which messages need
            return marshal.loads, (marshal.dumps(part),)
        return super().reducer_override(part)


def _global_generator(module: ModuleType, function: str) -> Any:
    return getattr(module, function).__self__


class _TaskPickler(_Pickler):
    """`names` has, by their ids, the objects that the worker has already."""

    def __init__(self, file: io.BytesIO, names: dict[int, str]) -> None:
        super().__init__(file)
        self.names = names

    def persistent_id(self, part: object) -> str | None:
        return self.names.get(id(part))


class _TaskUnpickler(pickle.Unpickler):
    def __init__(self, task: bytes, content: object) -> None:
        super().__init__(io.BytesIO(task))
        self.content = content

    def persistent_load(self, name: str) -> object:
        return self.content if name == WHOLE else getattr(self.content, name)


def _run_task(parcel: str, task: bytes) -> Any:
    return _TaskUnpickler(task, _unpack(parcel)).load()()


@lru_cache(1)
def _unpack(parcel: str) -> object:
    """In a worker: take on the parent's surroundings, and load the parcel's content."""
    (folder, import_path, environment, modules), pickled = pickle.loads(Path(parcel).read_bytes())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = import_path
    sys.dont_write_bytecode = True
    for name in modules:
        sys.modules.pop(name, None)
    content = pickle.loads(pickled)
    threadpool_limits(1)
    return content


def _users_modules() -> dict[str, ModuleType]:
    modules = {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if file and "site-packages" not in file and name == module.__name__ != "__main__" and is_input(Path(file)):
            modules[name] = module
    return modules


@contextmanager
def _copying(modules: list[ModuleType]) -> Iterator[None]:
    """Meanwhile, cloudpickle copies what these modules define."""
    with _pickling:
        registered = cloudpickle.list_registry_pickle_by_value()
        loaded = [module for module in modules if module.__name__ in sys.modules]
        added = [module for module in loaded if module.__name__ not in registered]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)
