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

from policysearch.core.text import as_labels
from policysearch.formats.raw_array import RawArray
from policysearch.formats.reading import check_bytes, check_dense_size, parsing

# How to unpack a file, by its first two bytes.
OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}


def read_r(path: Path) -> dict[str, Any]:
    """A workspace's variables, by name. The one object of an .rds file is named after the file."""
    from policysearch.formats.r_parser import load

    with parsing(path, "an R data file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about each class that it has no constructor for
        loaded, is_workspace = load(_unpacked(path), _limited_sequences(path))
        content = _plain(loaded)
    return content if is_workspace else {path.stem: content}


def _unpacked(path: Path) -> bytes:
    """R compresses a file as one stream that does not state its size, so it is counted before it is kept."""
    with path.open("rb") as file:
        opener = OPENERS.get(file.read(2))
    if opener is None:
        return path.read_bytes()
    size = 0
    with opener(path) as stream:
        while block := stream.read(1 << 22):
            size += len(block)
            check_bytes(path, size)
        stream.seek(0)
        return stream.read()


def _limited_sequences(path: Path) -> dict[bytes, Any]:
    """`rdata`'s constructors of compact vectors, with a limit on the length of sequences.

    R stores a sequence such as 1:1e9 in a few bytes, and `rdata` writes all of it out.
    """
    from rdata.parser import DEFAULT_ALTREP_MAP

    def limited(expand: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def within_limit(state: Any) -> Any:
            check_dense_size(path, state.value[:1])
            return expand(state)

        return within_limit

    return {name: limited(expand) if b"seq" in name else expand for name, expand in DEFAULT_ALTREP_MAP.items()}


def _plain(value: Any) -> Any:
    """A converted R object, with text as lists, Matrix objects as `RawArray`, and None for what is not data."""
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, SimpleNamespace):
        return _from_matrix_package(vars(value)) if {"Dim", "Dimnames"} <= vars(value).keys() else None
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":
        return value.ravel().tolist()
    return None if isinstance(value, Mapping) else value  # an environment


def _from_matrix_package(slots: dict[str, Any]) -> RawArray:
    """An object of the package Matrix, from its slots.

    The package picks a class by itself, and stores only half of a symmetric matrix, and no unit diagonal.
    """
    shape = tuple(slots["Dim"].tolist())
    rows, columns = _positions(slots, shape)
    values = np.asarray(slots.get("x", np.ones(len(rows))), dtype=float)
    if "uplo" in slots:
        stored = rows <= columns if slots["uplo"][0] == "U" else rows >= columns
        rows, columns, values = rows[stored], columns[stored], values[stored]
    matrix = sparse.coo_array((values, (rows, columns)), shape)
    off_diagonal = sparse.triu(matrix, 1) + sparse.tril(matrix, -1)
    if "diag" in slots and slots["diag"][0] == "U":
        matrix = off_diagonal + sparse.eye_array(shape[0])
    elif "uplo" in slots and "diag" not in slots:  # symmetric
        matrix = matrix + off_diagonal.T
    dimnames = slots["Dimnames"]
    if isinstance(dimnames, dict):
        dimnames = dimnames.values()
    labels = tuple(None if names is None else as_labels(names) for names in dimnames)
    return replace(RawArray.of(matrix, "matrices"), labels=labels)


def _positions(slots: dict[str, Any], shape: tuple[int, ...]) -> tuple[Any, ...]:
    """The row and the column of each number that an object of the package Matrix stores."""
    class_name = str(slots["class"][0])
    if "perm" in slots:  # a single 1 in each row, or in each column
        in_order = np.arange(len(slots["perm"]))
        permuted = slots["perm"] - 1
        by_column = slots.get("margin", [1])[0] == 2
        return (permuted, in_order) if by_column else (in_order, permuted)
    if "p" in slots:  # compressed columns, or compressed rows
        compressed = np.repeat(np.arange(len(slots["p"]) - 1), np.diff(slots["p"]))
        return (slots["i"], compressed) if "i" in slots else (compressed, slots["j"])
    if "i" in slots:  # triplets
        return slots["i"], slots["j"]
    count = len(slots["x"])
    if class_name[1:3] == "di":  # diagonal
        return np.arange(count), np.arange(count)
    if count < shape[0] * shape[1]:  # a triangle, packed column by column, as NumPy lists the transposed one
        transposed = np.tril_indices if slots["uplo"][0] == "U" else np.triu_indices
        columns, rows = transposed(shape[0])
        return rows, columns
    return np.unravel_index(np.arange(count), shape, order="F")
