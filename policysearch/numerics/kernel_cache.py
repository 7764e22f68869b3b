"""Where compiled kernels are kept.

numba notices an edit only in a kernel's own file, and would keep the old code of a kernel that it calls. So each
state of the package's code has a folder of its own.
"""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from policysearch.digest import PACKAGE, product_digest

PACKAGE_CACHE = PACKAGE / "__pycache__"


def compile_lazily(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit`, cached if any folder can be written."""
    folder = _folder()
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or usual)  # numba reads it now, and the user's own kernels keep theirs
    try:
        return numba.njit(cache=folder is not None, **options)(function)
    finally:
        numba.config.CACHE_DIR = usual


@cache
def _folder() -> Path | None:
    """The folder for this state of the code, in the first place that can be written."""
    for place in _places():
        folder = place / f"policysearch-kernels-{product_digest()[:12]}"
        with suppress(OSError):
            _remove_stale_folders(keep=folder)
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()  # fails if it is read-only
            return folder.absolute()
    return None


def _places() -> list[Path]:
    """In order of preference: numba's own setting, the package's cache, and the user's."""
    places = [PACKAGE_CACHE]
    if numba.config.CACHE_DIR:
        places.insert(0, Path(numba.config.CACHE_DIR))
    default = os.path.expanduser("~/.cache")  # noqa: PTH111 (Path.expanduser raises where there is no home)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or default)
    if user_cache.is_absolute():
        places.append(user_cache)
    return places


def _remove_stale_folders(keep: Path) -> None:
    """Those inside the package are for code that is gone. Elsewhere they may serve another installation."""
    for folder in set(PACKAGE_CACHE.glob("policysearch-kernels-*")) - {keep}:
        shutil.rmtree(folder, ignore_errors=True)
