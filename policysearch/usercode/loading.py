"""Users' own Python code: finding it by name, running it repeatably, and saying what went wrong in it."""

import importlib
import pkgutil
import random
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from policysearch.errors import PolicySearchError
from policysearch.usercode.scanning import is_input
from policysearch.usercode.watching import noting_files, opened_at_import

_imported: set[str] = set()  # the names of the user's modules
user_code_lock = RLock()  # the user's code runs on one thread at a time
_seed_offset = ContextVar("seed_offset", default=0)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Run the user's code, one thread at a time, with the global `np.random` and `random` seeded and then restored."""
    with user_code_lock, entropy_from_random():
        seed += _seed_offset.get()
        numpy_generator = get_bit_generator()
        python_state = random.getstate()
        set_bit_generator(np.random.SFC64(seed))
        random.seed(seed)
        try:
            yield
        finally:
            set_bit_generator(numpy_generator)
            random.setstate(python_state)


@contextmanager
def entropy_from_random() -> Iterator[None]:
    """Meanwhile, a generator that is made with no seed, as by `np.random.default_rng()`, takes one from `random`."""
    module: Any = np.random.bit_generator
    usual = getattr(module, "randbits", None)
    module.randbits = random.getrandbits
    try:
        yield
    finally:
        module.randbits = usual


@contextmanager
def other_global_seeds() -> Iterator[None]:
    """Make `seeded` use other seeds, to find out whether the user's code draws from the global generators."""
    token = _seed_offset.set(1)
    try:
        yield
    finally:
        _seed_offset.reset(token)


def resolve(name: object, setting: str) -> Any:
    """Import the object called `module.name`. `setting` is the key that gave the name, for the error message."""
    if str(name).startswith("policysearch."):
        return _find(name, setting)
    with importing():
        return _find(name, setting)


def _find(name: object, setting: str) -> Any:
    try:
        return pkgutil.resolve_name(str(name))
    except Exception as error:
        if setting == "problem.id":
            refuse_old_gym(str(name), error)
        raise PolicySearchError(
            f"Cannot import {name} ({explain_exception(error)}); set {setting} to MODULE.NAME, with MODULE.py in this "
            "folder or that of --config-dir."
        ) from error


def refuse_old_gym(name: str, error: BaseException) -> None:
    """Say so if an environment could not be made because its module is written for `gym`, and not Gymnasium."""
    causes = error, error.__cause__
    lacks_gym = any(isinstance(cause, ModuleNotFoundError) and cause.name == "gym" for cause in causes)
    old_registry = getattr(sys.modules.get("gym.envs.registration"), "registry", {})
    if lacks_gym or name.rpartition(":")[2] in getattr(old_registry, "env_specs", old_registry):
        raise PolicySearchError(
            f"{name} is written for the old gym package, which Gymnasium has replaced; in its module, import gymnasium "
            "as gym, and let reset return (observation, info) and step five values."
        ) from error


@contextmanager
def importing() -> Iterator[None]:
    """Keep track of the user's modules that are imported meanwhile, and of the files that they open."""
    known = set(sys.modules)
    dont_write_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # cached code misses an edit in the same second
    try:
        with seeded(0), noting_files() as opened:
            yield
    finally:
        sys.dont_write_bytecode = dont_write_bytecode
        for name in set(sys.modules) - known:
            file = Path(getattr(sys.modules[name], "__file__", None) or "").absolute()
            if is_input(file):
                _imported.add(name)
                opened_at_import[file] = opened


def forget_users_modules() -> None:
    """Unload the user's modules, so that the next `resolve` runs their files as they are now."""
    while _imported:
        sys.modules.pop(_imported.pop(), None)
    importlib.invalidate_caches()


def explain_exception(error: BaseException) -> str:
    """An exception in one line, with the last place in the user's own code that it passed."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_input(Path(frame.filename))]
    place = f", at {Path(frames[-1].filename).name} line {frames[-1].lineno}" if frames else ""
    message = " ".join(str(error).split())
    return f"{type(error).__name__}: {message}{place}"


def module_name(code: Any) -> str:
    """That of the module that holds a function or class, which is a model's default name."""
    return str(getattr(code, "func", code).__module__).rpartition(".")[2].strip("_")
