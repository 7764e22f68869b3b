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
HEAP_TYPE = 1 << 9  # a class that Python code made; under exec it claims to be built in
CAPTURED_BITS = 32  # of a float that the user's code holds; processors may compute the last few differently


def digest(*parts: object) -> str:
    """A hash of values by their content: equal for equal values, in any process and on any machine.

    Arrays count in full. The user's own functions, classes and objects count with all that they refer to.
    """
    return _Content().of(parts).hex()


def captured_digest(*code: object) -> str:
    """As `digest`, for code and what it has computed. The last bits of floats, and where files lie, do not count."""
    return _Content(captured=True).of(code).hex()


@cache
def product_digest() -> str:
    """Of the product's own code, which an editable install can change under one version number."""
    files = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    return digest(__version__, [(name, files[name].read_bytes().replace(b"\r\n", b"\n")) for name in sorted(files)])


def file_digest(path: Path) -> str:
    """The SHA-256 of a file. A large one is read again only when it has been touched."""
    status = path.stat()
    if status.st_size < 10**7:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return _large_file_digest(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(64)
def _large_file_digest(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def rounded(values: Any, bits: int) -> Any:
    """Floats with only the first `bits` of their mantissa."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.rint(mantissa * 2.0**bits), exponent - bits) + 0.0


def is_installed(file: str | Path) -> bool:
    """Whether a file belongs to Python, to a library or to the product, and so is not the user's own."""
    path = Path(file)
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or any(map(path.is_relative_to, INSTALLED))


def _is_own(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None)
    return module is None or module.__name__ == "__main__" or (file is not None and not is_installed(file))


def names_in(code: CodeType) -> list[str]:
    """The global and attribute names that compiled code uses, its inner functions included."""
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in names_in(part))
    return list(dict.fromkeys([*code.co_names, *inner]))


class _Content:
    """One walk through a value. `texts` gathers the strings that it meets."""

    def __init__(self, captured: bool = False) -> None:
        self.captured = captured
        self.texts: set[str] = set()
        self._known: dict[int, tuple[object, bytes]] = {}

    def of(self, value: Any) -> bytes:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str) and not self.captured:
            return hashlib.sha256(b"s" + value.encode(errors="replace")).digest()
        if value is None or isinstance(value, bool | int | float | complex | bytes | range):
            return hashlib.sha256(repr(self._number(value) if isinstance(value, float) else value).encode()).digest()
        if id(value) not in self._known:
            self._known[id(value)] = value, b"itself"
            self._known[id(value)] = value, self._hash(value)
        return self._known[id(value)][1]

    def _number(self, value: float) -> float:
        if value.is_integer():  # a config's 100 is Python's 100.0
            return int(value)
        return float(rounded(value, CAPTURED_BITS)) if self.captured else value

    def _hash(self, value: Any) -> bytes:
        sha = hashlib.sha256()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            array = rounded(value.astype(float), CAPTURED_BITS) if self.captured and value.dtype.kind == "f" else value
            sha.update(f"{array.dtype.str}{array.shape}".encode())
            sha.update(np.ascontiguousarray(array).data)
        elif isinstance(value, str | Path):
            sha.update(self._text(value).encode(errors="replace"))
        else:
            try:
                for part in value if isinstance(value, list | tuple) else _parts(value, self):
                    sha.update(self.of(part))
            except RecursionError:
                sha.update(b"too deep")
        return sha.digest()

    def _text(self, value: str | Path) -> str:
        text = str(value)
        self.texts.add(text)
        if isinstance(value, Path) or (len(text) > 1 and os.path.isabs(text)):  # noqa: PTH117
            if os.path.isfile(text):  # noqa: PTH113
                return file_digest(Path(text)) if not self.captured else Path(text).name
            if os.path.isdir(text):  # noqa: PTH112
                return "a folder"
        return f"s{text}"


def texts_in(*code: object) -> set[str]:
    """The strings and paths in the user's code, and in all that it refers to."""
    content = _Content(captured=True)
    content.of(code)
    return content.texts


def _parts(value: Any, content: _Content) -> list[Any]:
    """What a value is made of."""
    if isinstance(value, Mapping):
        return ["mapping", *value.items()]
    if isinstance(value, set | frozenset):
        return ["set", *sorted(map(content.of, value))]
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
        return [_members(value)] if _is_own(value) else [value.__name__]
    if isinstance(value, type):
        if _is_own(inspect.getmodule(value)) or (value.__module__ == "builtins" and value.__flags__ & HEAP_TYPE):
            return [value.__name__, value.__bases__, _members(value)]
        return [value.__module__, value.__qualname__]
    if hasattr(type(value), "fingerprint"):  # a problem
        return [value.fingerprint]
    if isinstance(value, staticmethod | classmethod) or "__wrapped__" in getattr(value, "__dict__", ()):
        return [value.__wrapped__]  # a function, perhaps cached or compiled
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        return [type(value)]
    try:  # what pickle would store, without storing it
        reduced = value.__reduce_ex__(4)
        return [reduced] if isinstance(reduced, str) else [*reduced[:3], *(list(x or ()) for x in reduced[3:5])]
    except Exception:  # an open file, a connection or a lock
        return [type(value)]


def _function_parts(function: FunctionType) -> list[Any]:
    cells = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            cells.append(cell.cell_contents)
    if is_installed(file := function.__code__.co_filename) or file.startswith("<frozen"):
        return [function.__module__, function.__qualname__, function.__code__.co_code, cells]
    used = [(name, function.__globals__[name]) for name in names_in(function.__code__) if name in function.__globals__]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, cells, used]


def _members(owner: type | ModuleType) -> list[tuple[str, Any]]:
    """Less what Python itself keeps there."""
    members = vars(owner).items()
    return [(name, x) for name, x in members if not name.startswith(("__", "_abc")) or isinstance(x, FunctionType)]
