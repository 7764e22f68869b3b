"""R's .rds and .RData files. They are parsed by `rdata`, which runs no R code."""

import bz2
import gzip
import lzma
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from policysearch.core.spaces import as_labels
from policysearch.formats.layouts import RawArray
from policysearch.formats.reading import check_bytes, check_dense_size, parsing

OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}


def read_r(path: Path) -> dict[str, Any]:
    import rdata

    class DataOnly(rdata.conversion.SimpleConverter):
        """Workspaces often hold functions, some of which `rdata` cannot convert."""

        def _convert_next(self, data: Any) -> Any:
            is_function = isinstance(data, rdata.parser.RObject) and data.info.type is rdata.parser.RObjectType.CLO
            return None if is_function else super()._convert_next(data)

    with parsing(path, "an R data file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about each class that it has no constructor for
        _check_unpacked_size(path)
        parsed = rdata.parser.parse_file(path, altrep_constructor_dict=_limited_sequences(path))
        content = _plain(DataOnly().convert(parsed))
    is_workspace = parsed.object.info.type is rdata.parser.RObjectType.LIST
    return content if is_workspace else {path.stem: content}


def _check_unpacked_size(path: Path) -> None:
    """R compresses a file as one stream that does not state its size, so it is counted before it is kept."""
    with path.open("rb") as file:
        opener = OPENERS.get(file.read(2))
    if opener:
        size = 0
        with opener(path) as stream:
            while block := stream.read(1 << 22):
                size += len(block)
                check_bytes(path, size)


def _limited_sequences(path: Path) -> dict[bytes, Any]:
    """R stores a sequence such as 1:1e9 by its ends, and `rdata` writes it out."""
    from rdata.parser import DEFAULT_ALTREP_MAP

    def limited(expand: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def within_limit(state: Any) -> Any:
            check_dense_size(path, state.value[:1])
            return expand(state)

        return within_limit

    return {name: limited(expand) if b"seq" in name else expand for name, expand in DEFAULT_ALTREP_MAP.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, SimpleNamespace):
        return _from_matrix_package(vars(value)) if "Dim" in vars(value) else None
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":
        return value.ravel().tolist()
    return None if isinstance(value, Mapping) else value  # an environment


def _from_matrix_package(slots: dict[str, Any]) -> RawArray:
    """The package Matrix picks a class by itself, and stores half of a symmetric matrix and no unit diagonal."""
    kind, shape = str(slots["class"][0]), tuple(slots["Dim"].tolist())
    rows, columns = _positions(kind, slots, shape)
    values = np.asarray(slots.get("x", np.ones(len(rows))), dtype=float)
    if "uplo" in slots:
        stored = rows <= columns if slots["uplo"][0] == "U" else rows >= columns
        rows, columns, values = rows[stored], columns[stored], values[stored]
    matrix = sparse.coo_array((values, (rows, columns)), shape)
    beside = sparse.triu(matrix, 1) + sparse.tril(matrix, -1)
    if "diag" in slots and slots["diag"][0] == "U":
        matrix = beside + sparse.eye_array(shape[0])
    elif "uplo" in slots and "diag" not in slots:
        matrix = matrix + beside.T
    names = slots["Dimnames"].values() if isinstance(slots["Dimnames"], dict) else slots["Dimnames"]
    return replace(RawArray.of(matrix, "matrices"), labels=tuple(None if n is None else as_labels(n) for n in names))


def _positions(kind: str, slots: dict[str, Any], shape: tuple[int, ...]) -> tuple[Any, ...]:
    """The row and the column of each stored number."""
    if "perm" in slots:
        own, other = np.arange(len(slots["perm"])), slots["perm"] - 1
        return (other, own) if slots.get("margin", [1])[0] == 2 else (own, other)
    if "p" in slots:
        major = np.repeat(np.arange(len(slots["p"]) - 1), np.diff(slots["p"]))
        return (slots["i"], major) if "i" in slots else (major, slots["j"])
    if "i" in slots:
        return slots["i"], slots["j"]
    if kind[1:3] == "di":
        return np.arange(len(slots["x"])), np.arange(len(slots["x"]))
    if len(slots["x"]) < shape[0] * shape[1]:  # a packed triangle, column by column
        return (np.tril_indices if slots["uplo"][0] == "U" else np.triu_indices)(shape[0])[::-1]
    return np.unravel_index(np.arange(len(slots["x"])), shape, order="F")
