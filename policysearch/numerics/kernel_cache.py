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


def compile_lazily(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit`, cached if any folder can be written."""
    folder, usual = _folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or usual)  # numba reads it now, and the user's own kernels keep theirs
    try:
        return numba.njit(cache=folder is not None, **options)(function)
    finally:
        numba.config.CACHE_DIR = usual


@cache
def _folder() -> Path | None:
    own = PACKAGE / "__pycache__"
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")  # noqa: PTH111
    places = [numba.config.CACHE_DIR, own, home if Path(home).is_absolute() else None]
    for place in map(Path, filter(None, places)):
        folder = place / f"policysearch-kernels-{product_digest()[:12]}"
        with suppress(OSError):
            for old in set(own.glob("policysearch-kernels-*")) - {folder}:  # they are for code that is gone
                shutil.rmtree(old, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder.absolute()
    return None
