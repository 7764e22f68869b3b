"""Hashes of content. Every identity in the product is made by `digest`."""

import hashlib
import inspect
import os
import random
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from policysearch import __version__

PACKAGE = Path(__file__).parent
INSTALLED = [PACKAGE, *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib"))]
LARGE_FILE = 10**7  # bytes
HEAP_TYPE = 1 << 9  # a class that Python code made; under exec it claims to be built in
CAPTURED_BITS = 32  # of a float that the user's code holds; processors may compute the last few differently


def digest(*parts: object) -> str:
    """A hash of values by their content: equal for equal values, in any process and on any machine.

    Arrays count in full. The user's own functions, classes and objects count with all that they refer to.
    """
    return _Hasher().hash(parts).hex()


def captured_digest(*code: object) -> str:
    """As `digest`, for code and what it has computed. The last bits of floats, and where files lie, do not count."""
    return _Hasher(captured=True).hash(code).hex()


@cache
def product_digest() -> str:
    """A hash of the product's own code, which an editable install can change under one version number."""
    paths = (*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.R"))
    files = {path.relative_to(PACKAGE).as_posix(): path for path in paths}
    sources = [(name, files[name].read_bytes().replace(b"\r\n", b"\n")) for name in sorted(files)]
    return digest(__version__, sources)


def file_digest(path: Path) -> str:
    """The SHA-256 of a file. A large one is read again only when it has been touched."""
    status = path.stat()
    if status.st_size < LARGE_FILE:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns  # only a key of the cache
    return _large_file_digest(path.absolute(), stamp)


@lru_cache(64)
def _large_file_digest(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def rounded(values: Any, bits: int) -> Any:
    """Floats with only the first `bits` of their mantissa."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.rint(mantissa * 2.0**bits), exponent - bits) + 0.0  # adding 0 turns -0.0 into 0.0


def is_installed(file: str | Path) -> bool:
    """Whether a file belongs to Python, to a library or to the product, and so is not the user's own."""
    path = Path(file)
    if "site-packages" in path.parts or "dist-packages" in path.parts:
        return True
    return any(path.is_relative_to(folder) for folder in INSTALLED)


def _is_users_module(module: ModuleType | None) -> bool:
    """Code that has no module, as from `exec`, counts as the user's."""
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return file is not None and not is_installed(file)


def _is_users_class(cls: type) -> bool:
    made_by_exec = cls.__module__ == "builtins" and bool(cls.__flags__ & HEAP_TYPE)
    return _is_users_module(inspect.getmodule(cls)) or made_by_exec


def names_in(code: CodeType) -> list[str]:
    """The global and attribute names that compiled code uses, its inner functions included."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += names_in(constant)
    return list(dict.fromkeys(names))


class _Hasher:
    """One walk through a value and all its parts.

    Args:
        captured: whether to hash as `captured_digest` does. `texts` then gathers all the strings that are met.
    """

    def __init__(self, captured: bool = False) -> None:
        self.captured = captured
        self.texts: set[str] = set()
        self._known: dict[int, tuple[object, bytes]] = {}  # by id; holding the object keeps its id from being reused

    def hash(self, value: Any) -> bytes:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str) and not self.captured:
            return hashlib.sha256(b"s" + value.encode(errors="replace")).digest()
        if isinstance(value, float):
            value = self._canonical_number(value)
        if value is None or isinstance(value, bool | int | float | complex | bytes | range):
            return hashlib.sha256(repr(value).encode()).digest()
        if id(value) not in self._known:
            self._known[id(value)] = value, b"itself"  # what a part that refers back to the value gets
            self._known[id(value)] = value, self._hash_object(value)
        return self._known[id(value)][1]

    def _canonical_number(self, value: float) -> float:
        if value.is_integer():  # a config's 100 is Python's 100.0
            return int(value)
        return float(rounded(value, CAPTURED_BITS)) if self.captured else value

    def _hash_object(self, value: Any) -> bytes:
        sha = hashlib.sha256()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            if self.captured and value.dtype.kind == "f":
                value = rounded(value.astype(float), CAPTURED_BITS)
            sha.update(f"{value.dtype.str}{value.shape}".encode())
            sha.update(np.ascontiguousarray(value).data)
        elif isinstance(value, str | Path):
            self.texts.add(str(value))
            sha.update(self._canonical_text(value).encode(errors="replace"))
        else:
            try:
                parts = value if isinstance(value, list | tuple) else _parts(value, self)
                for part in parts:
                    sha.update(self.hash(part))
            except RecursionError:
                sha.update(b"too deep")
        return sha.digest()

    def _canonical_text(self, value: str | Path) -> str:
        """The text to hash. For the path of a file or folder, it does not say where that lies."""
        text = str(value)
        if isinstance(value, Path) or (len(text) > 1 and os.path.isabs(text)):  # noqa: PTH117
            if os.path.isfile(text):  # noqa: PTH113
                return Path(text).name if self.captured else file_digest(Path(text))
            if os.path.isdir(text):  # noqa: PTH112
                return "a folder"
        return f"s{text}"


def texts_in(*code: object) -> set[str]:
    """The strings and paths in the user's code, and in all that it refers to."""
    hasher = _Hasher(captured=True)
    hasher.hash(code)
    return hasher.texts


def _parts(value: Any, hasher: _Hasher) -> list[Any]:
    """What a value is made of."""
    if isinstance(value, Mapping):
        return ["mapping", *value.items()]
    if isinstance(value, set | frozenset):
        return ["set", *sorted(map(hasher.hash, value))]
    if isinstance(value, np.ndarray):
        return [value.shape, value.tolist()]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, sorted(value.keywords.items())]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, ModuleType):
        return [_members(value)] if _is_users_module(value) else [value.__name__]
    if isinstance(value, type):
        if _is_users_class(value):
            return [value.__name__, value.__bases__, _members(value)]
        return [value.__module__, value.__qualname__]
    if hasattr(type(value), "fingerprint"):  # a problem
        return [value.fingerprint]
    if isinstance(value, staticmethod | classmethod) or "__wrapped__" in getattr(value, "__dict__", ()):
        return [value.__wrapped__]  # a function, perhaps cached or compiled
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        return [type(value)]
    try:
        return _pickled_parts(value)
    except Exception:  # an open file, a connection or a lock
        return [type(value)]


def _pickled_parts(value: Any) -> list[Any]:
    """What pickle would store, without storing it."""
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):  # the name of a global
        return [reduced]
    constructor_and_state = list(reduced[:3])
    items = [list(iterator or ()) for iterator in reduced[3:5]]  # of a list, and of a dict
    return constructor_and_state + items


def _function_parts(function: FunctionType) -> list[Any]:
    """A library's function counts by its name and code. The user's also counts by its defaults and globals."""
    cells = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            cells.append(cell.cell_contents)
    code = function.__code__
    if is_installed(code.co_filename) or code.co_filename.startswith("<frozen"):
        return [function.__module__, function.__qualname__, code.co_code, cells]
    used_globals = [(name, function.__globals__[name]) for name in names_in(code) if name in function.__globals__]
    return [code, function.__defaults__, function.__kwdefaults__, cells, used_globals]


def _members(owner: type | ModuleType) -> list[tuple[str, Any]]:
    """The attributes of a class or module, less those that Python itself keeps there."""
    return [
        (name, member)
        for name, member in vars(owner).items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc"))
    ]
