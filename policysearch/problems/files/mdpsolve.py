"""The model struct of MDPSolve, a MATLAB toolbox, which lists the pairs of a state and an action.

`P` has a column (or a row) for each pair and `R` a number. `Ix` gives each pair's state, and `Iexpand` its column of
`P`, both from 1. A field that is a cell array has an entry for each stage of a cycle, such as the seasons of a year.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from policysearch.core.objective import MAX_HORIZON
from policysearch.core.text import as_labels
from policysearch.errors import PolicySearchError, check_choice, check_count
from policysearch.formats.entries import ROUNDING, Entries
from policysearch.formats.labels import Labels
from policysearch.formats.layouts import LAYOUTS, PairList, is_forward
from policysearch.formats.pair_lists import as_indices, pair_entries
from policysearch.formats.raw_array import RawArray, describe_shape, numeric, shape_of
from policysearch.formats.sources import Source, Struct
from policysearch.formats.years import ByYear
from policysearch.numerics.compute import Array
from policysearch.problems.files import stored
from policysearch.problems.tabular.reward_axes import Rewards
from policysearch.problems.tabular.rewards import rewards_by_pair

INDEX_FIELDS = ("Ix", "Iexpand")  # these mark such a model even among a workspace's own variables
OWN_FIELDS = ("colstoch", "svars", "EV")  # these do so in a struct
STAGED = ("Ix", "Iexpand", "colstoch", "X", "svars", "nrep")  # with P and R, the fields that may differ by stage


class Model(NamedTuple):
    transitions: Entries | ByYear[Entries]
    rewards: Rewards | ByYear[Rewards]
    states: pd.DataFrame | None  # their variables, from X
    horizon: int | None  # in decisions
    discount: float | None


class Stage(NamedTuple):
    matrix: RawArray  # (pairs, states)
    rewards: Array  # (pairs,)
    states: Array  # (pairs,)
    state_values: Array | None  # (pairs, variables)
    action_values: Array | None  # (pairs, variables)


def find(source: Source, layout: str | None) -> Struct | None:
    """The one such struct in a file, or the one that the user named."""
    structs = source.structs("P") + source.structs("transprob")
    models = [struct for struct in structs if _is_model(struct, layout)]
    return models[0] if len(models) == 1 else None


def _is_model(struct: Struct, layout: str | None) -> bool:
    """Whether it has a field that only MDPSolve uses, or its discount `d` and matrices of its shape."""
    if any(field in struct for field in INDEX_FIELDS):
        return True
    if not struct.name or struct.source.path.suffix.lower() != ".mat":
        return False
    if any(field in struct for field in OWN_FIELDS):
        return True
    matrices = _cells(struct.peek("P" if "P" in struct else "transprob"))
    if not all(len(shape_of(matrix)) == 2 and len(set(matrix.shape)) == 2 for matrix in matrices):
        return False  # square matrices are MDPtoolbox's, one for each action
    if len(matrices) > 1 or "nstage" in struct:
        return "d" in struct or "discount" in struct
    states_axis = int(np.argmin(matrices[0].shape))
    return "d" in struct and layout is None and _sums_to_one(matrices[0], states_axis)


def read(struct: Struct, rewards: Any, layout: str | None) -> Model:
    """The model. `rewards` is its field R, or what the user gave in place of that."""
    if layout is not None:
        check_choice("problem.layout for an MDPSolve model called", layout, LAYOUTS)
    fields = {name: _cells(struct.take(name)) for name in STAGED if struct.peek(name) is not None}
    fields["P"] = _cells(struct.take("P" if "P" in struct else "transprob"))
    fields["R"] = _cells(rewards)
    for name in ("colstoch", "nrep"):  # a number for each stage may be a plain vector
        if name in fields:
            fields[name] = np.concatenate([numeric(cell, name).ravel() for cell in fields[name]]).tolist()
    if "X" in fields and "svars" not in fields:
        struct.source.account.leave(struct.source.path, "variable 'X', which has no svars")
    n_stages = _count_stages(struct, fields)
    by_stage = [{name: cells[stage % len(cells)] for name, cells in fields.items()} for stage in range(n_stages)]
    stages = [_read_stage(stage, layout) for stage in by_stage]
    if len({stage.matrix.shape[1] for stage in stages}) > 1:
        raise _different_states()

    actions, labels = _number_actions(stages)
    n_actions = 1 + max(int(numbers.max()) for numbers in actions)
    transitions = []
    tables: list[Rewards] = []
    for stage, numbers, given in zip(stages, actions, by_stage, strict=True):
        pairs = PairList(stage.states, numbers)
        entries = pair_entries(stage.matrix, pairs, n_actions)._replace(action_labels=labels)
        repeats = check_count("The model's nrep", given.get("nrep", 1), 1, MAX_HORIZON) if n_stages > 1 else 1
        transitions += [entries] * repeats
        tables += [rewards_by_pair(stage.rewards, pairs, entries)] * repeats
    if n_stages == 1 and fields.get("nrep", [1]) != [1]:
        raise PolicySearchError("The model has one stage, and an nrep to repeat it; multiply T by nrep, and remove it.")

    note = "an MDPSolve model" if labels else "an MDPSolve model, with each state's actions numbered in their order"
    struct.source.account.notes.insert(0, note)
    settings = _state_table(stages), _horizon(struct, len(transitions)), _discount(struct)
    if n_stages == 1:
        return Model(transitions[0], tables[0], *settings)
    return Model(ByYear(transitions, repeats=True), ByYear(tables, repeats=True), *settings)


def _cells(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _count_stages(struct: Struct, fields: dict[str, list[Any]]) -> int:
    counts = {name: len(cells) for name, cells in fields.items() if len(cells) > 1}
    if struct.peek("nstage") is not None:
        counts["nstage"] = check_count("The model's nstage", stored.single(struct.take("nstage")), 1, MAX_HORIZON)
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{count} in {name}" for name, count in counts.items())
        raise PolicySearchError(f"The model's numbers of stages differ ({listed}); give each field one, or all.")
    return max(counts.values(), default=1)


def _read_stage(fields: dict[str, Any], layout: str | None) -> Stage:
    for name in ("P", "R"):
        if not shape_of(fields[name]):
            raise PolicySearchError(
                f"The model's {name} is a function or another object, and no MATLAB code is run; save it as a matrix."
            )
    given = np.atleast_2d(RawArray.of(fields["R"], "rewards").dense())
    rewards = given.ravel(order="F")
    n_pairs = len(rewards)

    state_values = action_values = None
    if fields.get("X") is not None and fields.get("svars") is not None:
        table = numeric(fields["X"], "values in X")
        columns = as_indices(fields["svars"], "svars", first=1)
        if table.ndim != 2 or len(table) != n_pairs or columns.max() >= table.shape[1]:
            raise PolicySearchError(f"X is {describe_shape(table.shape)}; give it a row for each reward, and svars.")
        state_values = table[:, columns]
        action_values = np.delete(table, columns, axis=1)

    if fields.get("Ix") is not None:
        states = as_indices(fields["Ix"], "Ix", first=1)
    elif 1 < len(given) < n_pairs:  # R is states x actions
        states = np.arange(n_pairs) % len(given)
    elif state_values is not None:
        states = np.unique(state_values, axis=0, return_inverse=True)[1].ravel()
    else:
        raise PolicySearchError("The model does not say which state each reward is for; add Ix, or X and svars.")
    if len(states) != n_pairs:
        raise PolicySearchError(f"The model has {n_pairs:,} rewards and {len(states):,} numbers in Ix; match them.")
    matrix = _pair_rows(fields, n_pairs, int(states.max()) + 1, layout)
    return Stage(matrix, rewards, states, state_values, action_values)


def _pair_rows(fields: dict[str, Any], n_pairs: int, n_states: int, layout: str | None) -> RawArray:
    """P as a matrix (pairs, states)."""
    if len(fields["P"].shape) != 2:
        raise PolicySearchError(f"P is {describe_shape(fields['P'].shape)}; beside Ix it must be a matrix.")
    matrix = sparse.csr_array(fields["P"])
    expanding = fields.get("Iexpand")
    rows = np.arange(n_pairs) if expanding is None else as_indices(expanding, "Iexpand", first=1)
    if _is_by_column(matrix, n_states, fields.get("colstoch"), layout):
        matrix = matrix.T.tocsr()
    has_each_row = matrix.shape[0] == n_pairs if expanding is None else rows.max() < matrix.shape[0]
    if matrix.shape[1] != n_states or len(rows) != n_pairs or not has_each_row:
        raise PolicySearchError(
            f"P is {describe_shape(fields['P'].shape)}, which does not fit {n_states:,} states and {n_pairs:,} pairs; "
            "check Ix, Iexpand, colstoch and problem.layout, and give every stage the same states."
        )
    return RawArray.of(matrix[rows], "transitions")


def _is_by_column(matrix: Any, n_states: int, colstoch: float | None, layout: str | None) -> bool:
    """Whether each column of P is a distribution: as the user or the model says, or else as its shape and sums show."""
    if layout is not None:
        if colstoch is not None and bool(colstoch) == is_forward(layout):
            raise PolicySearchError(f"problem.layout={layout} contradicts the model's colstoch; leave one of them out.")
        return not is_forward(layout)
    if colstoch is not None:
        return bool(colstoch)
    if matrix.shape[0] != matrix.shape[1]:
        return bool(matrix.shape[0] == n_states)
    by_column = _sums_to_one(matrix, axis=0)
    if by_column and _sums_to_one(matrix, axis=1) and (matrix != matrix.T).nnz:
        raise PolicySearchError(
            "Both the rows and the columns of P sum to 1; set problem.layout=to_action_from if each column is a "
            "distribution, or problem.layout=action_from_to if each row is."
        )
    return by_column


def _sums_to_one(matrix: Any, axis: int) -> bool:
    return bool((np.abs(matrix.sum(axis=axis) - 1) <= ROUNDING).all())


def _number_actions(stages: list[Stage]) -> tuple[list[Array], Labels | None]:
    """The action of each stage's pairs, and their labels: the values in X, or else each pair's place in its state."""
    values = [stage.action_values for stage in stages if stage.action_values is not None]
    widths = {table.shape[1] for table in values}
    if len(values) < len(stages) or len(widths) > 1 or 0 in widths:
        return [pd.Series(stage.states).groupby(stage.states).cumcount().to_numpy() for stage in stages], None
    distinct, numbers = np.unique(np.vstack(values), axis=0, return_inverse=True)
    ends = np.cumsum([len(table) for table in values])
    labels = tuple(" ".join(as_labels(row)) for row in distinct.tolist())
    return np.split(numbers.ravel(), ends[:-1]), labels


def _state_table(stages: list[Stage]) -> pd.DataFrame | None:
    """The state variables in X, which are called x1, x2 and so on."""
    tables = []
    for stage in stages:
        if stage.state_values is None:
            return None
        table = np.zeros((stage.matrix.shape[1], stage.state_values.shape[1]))
        table[stage.states] = stage.state_values
        if not np.array_equal(table[stage.states], stage.state_values):
            raise PolicySearchError("X gives one state different values; correct svars, or add X to problem.ignore.")
        tables.append(table)
    if not all(np.array_equal(table, tables[0]) for table in tables):
        raise _different_states()
    return pd.DataFrame({f"x{number}": column for number, column in enumerate(tables[0].T, start=1)})


def _different_states() -> PolicySearchError:
    return PolicySearchError("The model's stages have different states; give every stage all of them.")


def _horizon(struct: Struct, decisions_per_cycle: int) -> int | None:
    """The number of decisions. The model's own horizon counts whole cycles."""
    name = "horizon" if "horizon" in struct else "T"
    cycles = math.inf if struct.peek(name) is None else stored.single(struct.take(name))
    if cycles == math.inf:
        return None
    return check_count(f"The model's {name}", cycles) * decisions_per_cycle


def _discount(struct: Struct) -> float | None:
    name = "discount" if "discount" in struct else "d"
    if struct.peek(name) is None:
        return None
    factors = np.unique(np.concatenate([numeric(cell, "discounts").ravel() for cell in _cells(struct.take(name))]))
    if len(factors) > 1:
        raise PolicySearchError(
            f"The model's {name} differs between stages or states, and problem.discount is one factor for every "
            f"decision; to use that in its place, add problem.ignore=[{name}]."
        )
    return float(factors[0])
