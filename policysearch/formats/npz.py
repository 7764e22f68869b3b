"""NumPy's .npy and .npz files, SciPy's sparse matrices among them. Pickled objects are never loaded."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from policysearch.errors import PolicySearchError
from policysearch.formats.reading import check_dense_size, check_unpacked_size, parsing

SPARSE_PARTS = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets", "_is_array"}
OUTCOME_REWARDS = "outcome_rewards"  # beside a sparse matrix: the reward of each of its entries


def read_numpy(path: Path) -> dict[str, Any]:
    """The file's arrays, by name. The one array of a .npy file is named after the file."""
    with parsing(path, "a NumPy file"):
        try:
            content = np.load(path, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return {path.stem: _plain(content, path)}
            with content:
                check_unpacked_size(path)
                return _read_archive(content, path)
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise PolicySearchError(
                f"{path} does not hold plain arrays, and Python objects could run code when loaded; save numbers "
                "with numpy.savez, or a sparse matrix with scipy.sparse.save_npz."
            ) from None


def _read_archive(archive: Any, path: Path) -> dict[str, Any]:
    """The arrays of a .npz file. The parts of a sparse matrix become one variable, "matrix"."""
    if not {"format", "shape", "data"} <= set(archive):
        return {name: _plain(archive[name], path) for name in archive}
    matrix = sparse.load_npz(path)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    variables = {name: _plain(archive[name], path) for name in archive if name not in SPARSE_PARTS}
    variables["matrix"] = matrix
    if OUTCOME_REWARDS in variables:
        rewards = variables.pop(OUTCOME_REWARDS)
        variables["rewards"] = type(matrix)((rewards, matrix.indices, matrix.indptr), shape=matrix.shape)
    return variables


def _plain(array: np.ndarray, path: Path) -> Any:
    """A structured array as a data frame, text as a list, and any other array as it is."""
    check_dense_size(path, array.shape)
    if array.dtype.names:
        return pd.DataFrame(array)
    return array.tolist() if array.dtype.kind == "U" else array
