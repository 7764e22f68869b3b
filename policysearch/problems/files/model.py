"""`problem=file`: a known MDP from the user's own files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.errors import PolicySearchError
from policysearch.core.objective import Objective
from policysearch.problems.arrays import Start, assemble, read_transitions
from policysearch.problems.files.matlab import read_matlab
from policysearch.problems.files.tables import existing_file, read_table
from policysearch.problems.tabular import TabularProblem


def from_files(
    transitions: str | Path,
    rewards: str | Path,
    *,
    discount: float,
    states: str | Path | None = None,
    actions: Sequence[str] | None = None,
    start: Start = None,
    layout: str | None = None,
    name: str | None = None,
) -> TabularProblem:
    objective = Objective(discount)
    entries, layout = read_transitions(_only_array(transitions), layout, ("from_to_action",))
    return assemble(
        entries,
        _only_array(rewards),
        objective,
        states=None if states is None else _read_states(states),
        actions=actions,
        start=start,
        layout=layout,
        name=name or Path(transitions).stem,
    )


def _only_array(path: str | Path) -> Any:
    variables = read_matlab(existing_file(path))
    if len(variables) != 1:
        raise PolicySearchError(f"{path} holds {len(variables)} variables; save the one array alone.")
    return next(iter(variables.values()))


def _read_states(path: str | Path) -> pd.DataFrame:
    table = read_table(path)
    columns = {name: table.parse_numbers(table.labels(name)) for name in table.cells if name}
    return pd.DataFrame({n: table.cells[n].to_numpy() if np.isnan(v).any() else v for n, v in columns.items()})
