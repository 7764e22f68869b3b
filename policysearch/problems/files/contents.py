"""Recognising the parts of a model among a file's variables and sheets, by their names and shapes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from policysearch.formats.entries import Entries
from policysearch.formats.labels import column_key
from policysearch.formats.raw_array import RawArray, is_block_shape, is_list_of_models, is_matrix_list, shape_of
from policysearch.formats.sources import Source
from policysearch.formats.tables import Table
from policysearch.problems.files.grids import ShapeTest, read_matrix, read_states
from policysearch.problems.files.rows import has_transition_rows
from policysearch.problems.files.stored import SETTINGS

# The names that each part may go by, as column keys.
_SHORT_NAMES = ("p", "t", "tr", "pr", "trans")
TRANSITIONS = (*_SHORT_NAMES, "transition", "transitions", "transitionprob", "transitionmatrix", "matrix")
COSTS = ("cost", "costs")
REWARDS = ("r", "rew", "reward", "rewards", "rewardmatrix", "u", "utility", *COSTS)
STATES = ("states", "statenames", "statevariables")
ACTIONS = ("actions", "actionnames")
NOTES = ("notes", "readme", "about", "info", "metadata")  # sheets that are no action
NOT_TRANSITIONS = {*REWARDS, *STATES, *ACTIONS, *NOTES}.union(*SETTINGS.values())


def pick_transitions(source: Source) -> list[str]:
    """The name of the one variable that holds the transitions, or of a sheet for each action.

    A usual name counts first, then having three axes, then being a table of transitions, then being any array.
    """
    named = source.called(TRANSITIONS, _could_be_transitions)
    if source.called(SETTINGS["s_indices"]):  # the rows are a list of pairs, so the matrix may have any height
        named = source.called((*TRANSITIONS, "q"), lambda value: len(shape_of(value)) == 2) or named
    three_axes = [name for name in source.where(_has_three_axes) if not _holds_rewards(source, name)]
    tables = [name for name in source.variables if _is_transition_table(source, name)]
    arrays = source.where(is_array)
    if len(arrays) > 1:
        arrays = [name for name in arrays if column_key(source.own_name(name)) not in NOT_TRANSITIONS]

    several_sheets = len(arrays) > 1 and all(isinstance(source.variables[name], Table) for name in arrays)
    if several_sheets and not (source.chosen or named or tables):
        return arrays
    return [source.pick("transitions", named, three_axes, tables, arrays)]


def _could_be_transitions(value: Any) -> bool:
    parts = list(value.values()) if isinstance(value, dict) else value
    return _has_three_axes(value) or _is_matrix(value) or is_list_of_models(parts)


def _holds_rewards(source: Source, name: str) -> bool:
    """Whether the variable, or something inside it, is named like rewards."""
    return any(rewards == name or rewards.startswith(f"{name}.") for rewards in source.called(REWARDS))


def _is_transition_table(source: Source, name: str) -> bool:
    grid = source.grid(name)
    return grid is not None and has_transition_rows(grid)


def is_array(value: Any) -> bool:
    """Whether it is more than a single number or text: an array, a sheet, or a collection of equal arrays."""
    if isinstance(value, dict | list):
        parts = list(value.values()) if isinstance(value, dict) else value
        return all(map(is_array, parts)) and len({shape_of(part) for part in parts}) == 1
    return isinstance(value, Table) or math.prod(shape_of(value)) > 1


def is_square(height: int, width: int) -> bool:
    return height == width


def _is_matrix(value: Any) -> bool:
    """Whether it could be a matrix of transitions, with a square block for each action."""
    if isinstance(value, Table | pd.DataFrame):
        return True
    shape = shape_of(value)
    return len(shape) == 2 and min(shape) > 1 and is_block_shape(*shape)


def _has_three_axes(value: Any) -> bool:
    """A collection of square matrices counts too, and so does a fourth axis, of years."""
    parts = list(value.values()) if isinstance(value, dict) else value
    if is_matrix_list(parts):
        return all(is_square(*part.shape) for part in parts)
    return len(shape_of(value)) in (3, 4)


def as_array(value: Any, source: Source, what: str, fits: ShapeTest) -> RawArray:
    """A variable or sheet of `source` as an array.

    Args:
        what: "transitions" or "rewards".
        fits: which shapes a sheet's numbers may have, which tells them from numeric labels.
    """
    if isinstance(value, dict):
        value = {name: as_array(part, source, what, is_square) for name, part in value.items()}
    elif isinstance(value, list) and value and all(len(shape_of(part)) == 1 for part in value):
        value = [np.asarray(part)[:, None] for part in value]  # a vector for each action
    elif isinstance(value, Table):
        value = read_matrix(value, fits)
    elif isinstance(value, pd.DataFrame) and not pd.api.types.is_numeric_dtype(value.iloc[:, 0]):
        value = value.set_index(value.columns[0])
    return replace(RawArray.of(value, what), three_axis_layouts=source.layouts)


def as_states(value: Any, transitions: Entries) -> Any:
    """A variable or sheet as `from_arrays` takes its `states`: labels, or a frame with a column for each variable."""
    if isinstance(value, Table):
        return read_states(value, transitions.n_states, transitions.state_labels)
    if isinstance(value, dict):
        return _struct_as_frame(value)
    if isinstance(value, pd.DataFrame | list):
        return value
    array = np.atleast_1d(np.squeeze(value))
    if array.ndim == 1:
        return array
    return pd.DataFrame(array.reshape(len(array), -1)).add_prefix("x")


def _struct_as_frame(fields: dict[str, Any]) -> pd.DataFrame:
    columns = {name: pd.Series(np.ravel(column)) for name, column in fields.items()}
    names = fields.get("variable_names")  # a MATLAB field cannot have every name
    if names is not None:
        del columns["variable_names"]
        columns = dict(zip(np.ravel(names).tolist(), columns.values(), strict=False))
    return pd.DataFrame(columns)
