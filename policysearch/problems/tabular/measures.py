"""The user's own measures of a known model, as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.text import as_labels
from policysearch.errors import PolicySearchError
from policysearch.formats.labels import is_index
from policysearch.numerics.compute import Array


def read_measures(
    measures: Mapping[str, Any] | None, n_states: int, labels: Sequence[str] | None, actions: Sequence[str]
) -> dict[str, Array]:
    """Each as an array (states,) or (states, actions). The labelled axes of a pandas table are matched by name."""
    if not isinstance(measures, Mapping | None):
        raise PolicySearchError("measures maps names to arrays; give it as {'catch': array, ...}.")
    tables = {}
    for name, given in (measures or {}).items():
        if isinstance(given, pd.Series | pd.DataFrame):
            given = _in_order(given, name, axis=0, names=labels)
        if isinstance(given, pd.DataFrame):
            given = _in_order(given, name, axis=1, names=actions)
        try:
            table = np.array(given, float)
        except (TypeError, ValueError):
            table = np.array(np.nan)
        if table.shape not in ((n_states,), (n_states, len(actions))) or not np.isfinite(table).all():
            raise PolicySearchError(
                f"The measure {name} must be finite numbers: one for each of the {n_states:,} states, or a row of "
                f"{len(actions):,} actions for each."
            )
        tables[str(name)] = table
    return tables


def _in_order(table: Any, measure: str, axis: int, names: Sequence[str] | None) -> Any:
    own = as_labels(table.axes[axis])
    if names is None or is_index(own):
        return table
    if sorted(own) != sorted(names):
        raise PolicySearchError(
            f"The {('rows', 'columns')[axis]} of the measure {measure} are not the model's "
            f"{('states', 'actions')[axis]}; rename them, or give a plain array."
        )
    return table.set_axis(own, axis=axis).reindex(list(names), axis=axis)
