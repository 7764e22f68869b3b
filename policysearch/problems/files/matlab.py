"""MATLAB's .mat files: versions 4 to 7 by SciPy, and 7.3, which is HDF5, by h5py.

Cell arrays become lists, structs become dicts, and anything else that is not data becomes None.
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from policysearch.problems.files.reading import check_dense_size, parsing


def read_matlab(path: Path) -> dict[str, Any]:
    import h5py

    with parsing(path, "a MATLAB file (in Octave, use save -v7)"):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                return {name: _from_hdf5(file[name], path) for name in file if not name.startswith("#")}
        for _, shape, kind in io.whosmat(path):
            check_dense_size(path, () if kind in ("sparse", "logical") else shape)
        return {name: _plain(value) for name, value in io.loadmat(path).items() if not name.startswith("__")}


def _plain(value: Any) -> Any:
    if sparse.issparse(value):
        return _checked(value.tocsc())
    if type(value) is not np.ndarray:
        return None
    if value.dtype.names:
        return {name: _plain(value[name].item()) for name in value.dtype.names} if value.size == 1 else None
    if value.dtype.kind == "U":
        return str(value.item()) if value.size == 1 else [text.rstrip() for text in value.ravel().tolist()]
    return [_plain(cell) for cell in value.ravel(order="F")] if value.dtype == object else value


def _from_hdf5(node: Any, path: Path) -> Any:
    kind = node.attrs.get("MATLAB_class", b"double")
    if "MATLAB_sparse" in node.attrs:
        data, rows, starts = (node[part][()] if part in node else np.zeros(0, int) for part in ("data", "ir", "jc"))
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        return _checked(sparse.csc_array((data, rows.astype(np.int64), starts.astype(np.int64)), shape))
    if hasattr(node, "keys"):
        return {name: _from_hdf5(node[name], path) for name in node}
    if node.attrs.get("MATLAB_empty") or "MATLAB_object_decode" in node.attrs or node.external or node.is_virtual:
        return None
    check_dense_size(path, node.shape)
    array = node[()].T  # HDF5 has the axes in reverse
    if array.dtype == object:
        return [_from_hdf5(node.file[cell], path) for cell in array.ravel(order="F")]
    if kind in (b"char", "char"):
        lines = [row.astype("<u2").tobytes().decode("utf-16-le").rstrip() for row in array]
        return lines[0] if len(lines) == 1 else lines
    return array


def _checked(matrix: Any) -> Any:
    matrix.check_format(full_check=True)
    return matrix
