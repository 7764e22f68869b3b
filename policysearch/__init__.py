"""Near-optimal, explainable policies for managing ecosystems.

The names in `policysearch.api` are loaded on first use, which keeps the command line quick to start.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_PACKAGE = Path(__file__).resolve().parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # installed, or a checkout

if TYPE_CHECKING:
    from policysearch.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("_") or not hasattr(api := import_module("policysearch.api"), name):
            raise AttributeError(f"module 'policysearch' has no attribute {name!r}")
        return getattr(api, name)

    def __dir__() -> list[str]:
        return dir(import_module("policysearch.api"))
