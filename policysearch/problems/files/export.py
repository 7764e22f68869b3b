"""Writing a known MDP to a file that `problem=file` reads back."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import io, sparse

from policysearch.core.actions import NamedActions, action_labels
from policysearch.core.mdp import check_size
from policysearch.core.problem import KnownProblem, Problem, require_known
from policysearch.errors import PolicySearchError
from policysearch.formats.npz import OUTCOME_REWARDS
from policysearch.formats.storage import atomically, write_csv
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.states import START, TERMINAL
from policysearch.problems.tabular.yearly import YearlyProblem

MAX_ROWS = 5_000_000  # of a long table, which keeps it within the size that is read


class FlatModel(NamedTuple):
    """A model with a row for every state and action, which is empty where the action is forbidden."""

    matrix: sparse.csr_array  # (states * actions, states)
    rewards: Array  # (states, actions)
    outcome_rewards: Array | None  # of the matrix's entries
    actions: list[str]
    states: pd.DataFrame  # each state's variables, start probability and any terminal reward


def export(problem: Problem, path: str | Path, *, overwrite: bool = False) -> dict[str, Any]:
    """Write a .mat, .npz or .csv file, and return the arguments of `from_files` that read it back.

    A .csv file has a row per transition, and NAME.states.csv beside it describes the states.

    >>> problem = ps.from_arrays({"wait": [[0, 1], [0, 1]], "cut": [[1, 0], [1, 0]]}, [[0, 0], [0, 3]], discount=0.5)
    >>> arguments = ps.export(problem, "stand.csv")
    >>> arguments["transitions"].name, arguments["states"].name
    ('stand.csv', 'stand.states.csv')
    >>> ps.from_files(**arguments).actions.names
    ('wait', 'cut')
    """
    problem = require_known(problem)
    file = Path(str(path)).expanduser()
    suffix = file.suffix.lower()
    if suffix not in (".mat", ".npz", ".csv"):
        raise PolicySearchError(f"{file.name} is in no format that is written; end its name with .mat, .npz or .csv.")
    if isinstance(problem, YearlyProblem) and suffix != ".csv":
        raise PolicySearchError(f"{problem.name} changes by year, which only a table can hold; export it to .csv.")
    files = {"transitions": file}
    if suffix == ".csv":
        files["states"] = file.with_suffix(".states.csv")
        _check_row_count(problem)
    for target in files.values():
        if not overwrite and target.exists():
            raise PolicySearchError(f"{target} exists; choose another name, or set overwrite to true.")

    flat = _flatten(problem)
    objective = {key: value for key, value in problem.objective.settings().items() if value is not None}
    action_settings = _action_settings(problem)
    file.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".csv":
        write_csv(_transition_table(flat, problem), file)
        states = _flatten(problem.first_year).states if isinstance(problem, YearlyProblem) else flat.states
        write_csv(states, files["states"])
        return files | objective | action_settings | _action_order(flat)

    stored = objective | action_settings
    if problem.estimated:
        stored["estimated_model"] = True
    with atomically(file) as partial, partial.open("wb") as stream:
        if suffix == ".mat":
            io.savemat(stream, _matlab_variables(flat) | stored, oned_as="column")
        else:
            np.savez(stream, **_numpy_variables(flat), **stored)
    return files | objective


def _check_row_count(problem: KnownProblem) -> None:
    size = problem.mdp.matrix_size()
    if size > MAX_ROWS:
        raise PolicySearchError(
            f"The table would have about {size:,} rows, and the limit is {MAX_ROWS:,}; export to .npz or .mat."
        )


def _action_settings(problem: Problem) -> dict[str, Any]:
    """What the problem says of its actions, as settings of `from_files`."""
    actions = problem.actions
    settings: dict[str, Any] = {}
    if isinstance(actions, NamedActions):
        if actions.idle is not None:
            settings["idle_action"] = actions.names[actions.idle]
        if actions.amounts is not None:
            settings["action_amounts"] = list(actions.amounts)
    return settings


def _flatten(problem: KnownProblem) -> FlatModel:
    """Spread the MDP's rows, which are only those of allowed pairs, over a row for every state and action."""
    if isinstance(problem, TabularProblem):
        codes = np.arange(len(problem.actions.options))
        outcome_rewards = problem.outcome_rewards
    else:
        codes = problem.mdp.action_codes
        outcome_rewards = None
    n_rows = problem.mdp.n_states * len(codes)
    check_size(n_rows, 0)
    mdp = problem.model if isinstance(problem, TabularProblem) else problem.mdp.tabular()
    rows = mdp.states * len(codes) + np.searchsorted(codes, mdp.actions)

    row_lengths = np.zeros(n_rows + 1, np.int32)  # after a leading 0
    row_lengths[rows + 1] = np.diff(mdp.transitions.indptr)
    indptr = row_lengths.cumsum(dtype=np.int32)
    rewards = np.zeros(n_rows)
    rewards[rows] = mdp.rewards

    states = problem.state_columns() | {START: problem.start_distribution()}
    terminal_rewards = problem.terminal_rewards(problem.list_states())
    if terminal_rewards.any():
        states[TERMINAL] = terminal_rewards
    return FlatModel(
        matrix=sparse.csr_array((mdp.transitions.data, mdp.transitions.indices, indptr), shape=(n_rows, mdp.n_states)),
        rewards=rewards.reshape(mdp.n_states, -1),
        outcome_rewards=outcome_rewards,
        actions=action_labels(problem.actions, codes).tolist(),
        states=pd.DataFrame(states),
    )


def _matlab_variables(flat: FlatModel) -> dict[str, Any]:
    """The variables as MDPtoolbox takes them: P is a cell array with a sparse matrix for each action."""
    n_actions = len(flat.actions)

    def cell_array(data: Array) -> Array:
        matrix = sparse.csr_array((data, flat.matrix.indices, flat.matrix.indptr), shape=flat.matrix.shape)
        cells = np.empty((1, n_actions), object)
        for action in range(n_actions):
            cells[0, action] = matrix[action::n_actions].tocsc()
        return cells

    # A MATLAB field cannot have every name, so the fields are numbered and the names are stored beside them.
    states = {f"x{i}": flat.states[name].to_numpy() for i, name in enumerate(flat.states, 1)}
    states["variable_names"] = flat.states.columns.to_numpy(object)
    return {
        "P": cell_array(flat.matrix.data),
        "R": flat.rewards if flat.outcome_rewards is None else cell_array(flat.outcome_rewards),
        "actions": np.array(flat.actions, dtype=object),
        "states": states,
    }


def _numpy_variables(flat: FlatModel) -> dict[str, Any]:
    """The matrix as `scipy.sparse.load_npz` reads it, with the rest beside it."""
    variables = {part: getattr(flat.matrix, part) for part in ("data", "indices", "indptr", "shape", "format")}
    if flat.outcome_rewards is None:
        variables["rewards"] = flat.rewards
    else:
        variables[OUTCOME_REWARDS] = flat.outcome_rewards
    variables["layout"] = "from_action_to"
    variables["actions"] = flat.actions
    variables["states"] = _structured_array(flat.states)
    return variables


def _structured_array(table: pd.DataFrame) -> Array:
    """The table with its text at a fixed width, since an array of objects would have to be pickled."""
    columns = {name: np.array(column.tolist()) for name, column in table.items()}
    array = np.empty(len(table), dtype=[(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        array[name] = column
    return array


def _transition_table(flat: FlatModel, problem: KnownProblem) -> pd.DataFrame:
    """A row for each transition."""
    entries = flat.matrix.tocoo()
    states, actions = np.divmod(entries.row, len(flat.actions))
    one_year = problem.first_year if isinstance(problem, YearlyProblem) else problem
    size = one_year.mdp.n_states
    labels = one_year.labels or [str(state) for state in range(size)]
    columns: dict[str, Any] = {"year": states // size + 1} if size < len(flat.states) else {}
    columns |= {
        "from": pd.Categorical.from_codes(states % size, labels),
        "action": pd.Categorical.from_codes(actions, flat.actions),
        "to": pd.Categorical.from_codes(entries.col % size, labels),
        "probability": entries.data,
        "reward": flat.rewards[states, actions] if flat.outcome_rewards is None else flat.outcome_rewards,
    }
    if problem.estimated:
        columns["estimated_model"] = True
    return pd.DataFrame(columns)


def _action_order(flat: FlatModel) -> dict[str, Any]:
    """The setting `actions`, if the actions first appear in the table of transitions in another order than theirs."""
    allowed_rows = np.flatnonzero(np.diff(flat.matrix.indptr))
    appearing = pd.unique(allowed_rows % len(flat.actions))
    if (np.diff(appearing) > 0).all():
        return {}
    return {"actions": [flat.actions[action] for action in np.sort(appearing)]}
