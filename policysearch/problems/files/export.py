"""Any listable problem as a file that `problem=file` reads back."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import io, sparse

from policysearch.core.mdp import check_size
from policysearch.core.problem import KnownProblem, Problem, require_known
from policysearch.core.spaces import NamedActions, action_labels
from policysearch.errors import PolicySearchError
from policysearch.formats.npz import OUTCOME_REWARDS
from policysearch.formats.storage import atomically, write_csv
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.states import START, TERMINAL

MAX_ROWS = 5_000_000  # of a long table, which keeps it within the size that is read


class Flat(NamedTuple):
    """A model with a row for every state and action, which is empty where the action is forbidden."""

    matrix: sparse.csr_array
    rewards: Array  # (states, actions)
    outcome_rewards: Array | None  # of the matrix's entries
    actions: list[str]
    states: pd.DataFrame


def export(problem: Problem, path: str | Path, *, overwrite: bool = False) -> dict[str, Any]:
    """Write a .mat, .npz or .csv file, and return the arguments of `from_files` that read it back.

    A .csv file has a row per transition, and NAME.states.csv beside it describes the states.
    """
    problem, file = require_known(problem), Path(str(path)).expanduser()
    suffix, files = file.suffix.lower(), {"transitions": file}
    if suffix not in (".mat", ".npz", ".csv"):
        raise PolicySearchError(f"{file.name} is in no format that is written; end its name with .mat, .npz or .csv.")
    if suffix == ".csv":
        files["states"] = file.with_suffix(".states.csv")
        if (size := problem.mdp.matrix_size()) > MAX_ROWS:
            raise PolicySearchError(
                f"The table would have about {size:,} rows, and the limit is {MAX_ROWS:,}; export to .npz or .mat."
            )
    if not overwrite and (taken := [f for f in files.values() if f.exists()]):
        raise PolicySearchError(f"{taken[0]} exists; choose another name, or set overwrite to true.")
    flat = _flatten(problem)
    objective = {key: value for key, value in problem.objective.settings().items() if value is not None}
    meaning = _meaning(problem)
    file.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".csv":
        return files | objective | meaning | _write_rows(flat, problem, *files.values())
    stored = objective | meaning | ({"estimated_model": True} if problem.estimated else {})
    with atomically(file) as partial, partial.open("wb") as stream:
        if suffix == ".mat":
            io.savemat(stream, _matlab_variables(flat) | stored, oned_as="column")
        else:
            np.savez(stream, **_numpy_variables(flat), **stored)
    return files | objective


def _meaning(problem: Problem) -> dict[str, Any]:
    """What the problem says of its actions, as settings."""
    space, meaning = problem.actions, dict[str, Any]()
    if isinstance(space, NamedActions) and space.idle is not None:
        meaning["idle_action"] = space.names[space.idle]
    if isinstance(space, NamedActions) and space.amounts is not None:
        meaning["action_amounts"] = list(space.amounts)
    return meaning


def _flatten(problem: KnownProblem) -> Flat:
    tabular = isinstance(problem, TabularProblem)
    codes = np.arange(len(problem.actions.options)) if tabular else problem.mdp.action_codes
    check_size(problem.mdp.n_states * len(codes), 0)
    mdp = problem.mdp.tabular()
    rows = mdp.states * len(codes) + np.searchsorted(codes, mdp.actions)
    starts, rewards = np.zeros(mdp.n_states * len(codes) + 1, np.int32), np.zeros(mdp.n_states * len(codes))
    starts[rows + 1], rewards[rows] = np.diff(mdp.transitions.indptr), mdp.rewards
    parts = mdp.transitions.data, mdp.transitions.indices, starts.cumsum(dtype=np.int32)
    states = problem.state_columns() | {START: problem.start_distribution()}
    if (terminal := problem.terminal_rewards(problem.list_states())).any():
        states[TERMINAL] = terminal
    return Flat(
        sparse.csr_array(parts, (len(rewards), mdp.n_states)),
        rewards.reshape(mdp.n_states, -1),
        problem.outcome_rewards if isinstance(problem, TabularProblem) else None,
        action_labels(problem.actions, codes).tolist(),
        pd.DataFrame(states),
    )


def _matlab_variables(flat: Flat) -> dict[str, Any]:
    """As MDPtoolbox takes them: P is a cell array with a sparse matrix for each action."""

    def cells(data: Array) -> Array:
        matrix = sparse.csr_array((data, flat.matrix.indices, flat.matrix.indptr), flat.matrix.shape)
        parts = np.empty((1, len(flat.actions)), object)
        for action in range(parts.size):
            parts[0, action] = matrix[action :: parts.size].tocsc()
        return parts

    columns = {f"x{i}": column.to_numpy() for i, (_, column) in enumerate(flat.states.items(), 1)}
    return {
        "P": cells(flat.matrix.data),
        "R": flat.rewards if flat.outcome_rewards is None else cells(flat.outcome_rewards),
        "actions": np.array(flat.actions, dtype=object),
        "states": columns | {"variable_names": flat.states.columns.to_numpy(object)},
    }


def _numpy_variables(flat: Flat) -> dict[str, Any]:
    """The matrix as `scipy.sparse.load_npz` reads it, with the rest beside it."""
    matrix = {part: getattr(flat.matrix, part) for part in ("data", "indices", "indptr", "shape", "format")}
    rewards = {"rewards": flat.rewards} if flat.outcome_rewards is None else {OUTCOME_REWARDS: flat.outcome_rewards}
    columns = {name: np.array(column.tolist()) for name, column in flat.states.items()}
    states = np.empty(len(flat.states), [(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        states[name] = column
    return matrix | rewards | {"layout": "from_action_to", "actions": flat.actions, "states": states}


def _write_rows(flat: Flat, problem: KnownProblem, file: Path, states_file: Path) -> dict[str, Any]:
    """Returns the order of the actions, where the table alone does not give it."""
    entries = flat.matrix.tocoo()
    states, actions = np.divmod(entries.row, len(flat.actions))
    labels = problem.labels or list(map(str, range(len(flat.states))))
    table = {
        "from": pd.Categorical.from_codes(states, labels),
        "action": pd.Categorical.from_codes(actions, flat.actions),
        "to": pd.Categorical.from_codes(entries.col, labels),
        "probability": entries.data,
        "reward": flat.rewards[states, actions] if flat.outcome_rewards is None else flat.outcome_rewards,
    }
    write_csv(pd.DataFrame(table | ({"estimated_model": True} if problem.estimated else {})), file)
    write_csv(flat.states, states_file)
    seen = pd.unique(actions)
    return {} if (np.diff(seen) > 0).all() else {"actions": [flat.actions[action] for action in np.sort(seen)]}
