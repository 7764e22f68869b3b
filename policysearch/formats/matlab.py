"""MATLAB's .mat files: versions 4 to 7 by SciPy, and 7.3, which is HDF5, by mat-io.

mat-io also reads the older versions, but cuts text that is not ASCII short there. Cell arrays become lists, structs
become dicts, and empty arrays become None.
"""

import struct
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from policysearch.formats.reading import NOT_DATA, check_bytes, check_dense_size, parsing

# Versions 5 to 7 have a header that ends with the byte order, and then each variable after a tag of its type and size.
HEADER_BYTES = 128
BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
TAG_BYTES = 8
COMPRESSED = 15  # the type of a compressed variable


def read_matlab(path: Path) -> dict[str, Any]:
    """The file's variables, by name."""
    import h5py
    import matio

    with parsing(path, "a MATLAB file (in Octave, use save -v7)"), warnings.catch_warnings(action="ignore"):
        if h5py.is_hdf5(path):
            check_bytes(path, _hdf5_bytes(path))
            variables = matio.load_from_mat(str(path), spmatrix=False)
        else:
            check_bytes(path, _unpacked_bytes(path))
            variables = _load_before_hdf5(path)
        return {name: _plain(value, path) for name, value in variables.items() if not name.startswith("__")}


def _load_before_hdf5(path: Path) -> dict[str, Any]:
    """The variables of versions 4 to 7. SciPy calls every string, table and other object "None", and keeps the last."""
    variables = io.loadmat(path)
    if isinstance(variables.get("None"), io.matlab.MatlabOpaque):
        del variables["None"]
        with path.open("rb") as file:
            objects = [stream for name, stream in io.matlab.varmats_from_mat(file) if name == "None"]
        for stream in objects:
            own_name = io.loadmat(stream)["None"]["s0"].item().decode()
            variables[own_name] = NOT_DATA
    return variables


def _unpacked_bytes(path: Path) -> int:
    """The size that the compressed variables of versions 5 to 7 unpack to. Each states it in its first bytes."""
    total = 0
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        byte_order = BYTE_ORDERS.get(header[-2:])
        if byte_order is None:  # version 4, which is never compressed
            return 0
        tag_format = f"{byte_order}II"
        while len(tag := file.read(TAG_BYTES)) == TAG_BYTES:
            kind, size = struct.unpack(tag_format, tag)
            end = file.tell() + size
            if kind == COMPRESSED:
                inner_tag = zlib.decompressobj().decompress(file.read(1024), TAG_BYTES)
                _, unpacked_size = struct.unpack(tag_format, inner_tag)
                total += unpacked_size
            file.seek(end)
    return total


def _hdf5_bytes(path: Path) -> int:
    """The size of the data in version 7.3. HDF5 can point to other files, which MATLAB never does: that is refused."""
    import h5py

    sizes = []
    external = []
    with h5py.File(path) as file:

        def visit(name: str, link: Any) -> None:
            if isinstance(link, h5py.ExternalLink):
                external.append(name)
                return
            node = file[name]
            if not isinstance(node, h5py.Dataset):
                return
            if node.external or node.is_virtual:
                external.append(name)
            else:
                sizes.append(node.nbytes)

        file.visititems_links(visit)
    if external:
        raise ValueError("it points to another file")
    return sum(sizes)


def _plain(value: Any, path: Path) -> Any:
    """A loaded variable as an array, a data frame, text, a list, a dict, None or `NOT_DATA`."""
    if sparse.issparse(value):
        value = value.tocsc()
        value.check_format(full_check=True)
        return value
    if isinstance(value, pd.DataFrame):
        return value
    if getattr(value, "size", None) == 0:
        return None
    if type(value) is not np.ndarray or (value.dtype.names and value.size > 1):
        return NOT_DATA
    if value.dtype.names:
        return {name: _plain(value[name].item(), path) for name in value.dtype.names}
    if value.dtype.kind in "UT":
        texts = [str(text).rstrip() for text in value.ravel(order="F").tolist()]
        return texts[0] if len(texts) == 1 else texts
    if value.dtype == object:
        if value.ndim == 2 and min(value.shape) > 1 and all(_is_matrix(cell) for cell in value.flat):
            return [[_plain(cell, path) for cell in row] for row in value]  # such as P{year, action}
        return [_plain(cell, path) for cell in value.ravel(order="F")]
    check_dense_size(path, value.shape)
    return value


def _is_matrix(cell: Any) -> bool:
    return getattr(cell, "ndim", 0) == 2 and min(cell.shape) > 1
