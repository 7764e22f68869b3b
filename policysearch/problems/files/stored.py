"""The settings that a model's file stores beside its transitions: the start, the horizon and others."""

import math
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.text import as_labels
from policysearch.formats.account import Meaning, possible_meaning
from policysearch.formats.labels import column_key
from policysearch.formats.raw_array import RawArray, shape_of
from policysearch.formats.sources import Source
from policysearch.formats.tables import Table
from policysearch.problems.files import meanings
from policysearch.problems.files.grids import read_matrix
from policysearch.problems.tabular.states import ByState, NamedStates

NAMES = {  # that each setting may be stored under, as column keys
    "start": "start starts startstate startprob startprobability startprobabilities startdistribution initial "
    "initialstate initialdistribution initialprobability initialprobabilities",
    "terminal_rewards": "terminalreward terminalrewards terminalvalue terminalvalues vterm",
    "horizon": "horizon timehorizon",
    "discount": "discount",
    "layout": "layout",
    "s_indices": "sindices",
    "a_indices": "aindices",
    "idle_action": "idleaction",
    "action_amounts": "actionamounts",
    "estimated": "estimatedmodel",
}
SETTINGS = {setting: names.split() for setting, names in NAMES.items()}

# What an unused variable may hold, and the names that suggest so.
MEANINGS = {
    meanings.EPISODE_END: "done absorbing absorbingstate absorbingstates terminalstate terminalstates endstates",
    meanings.ALLOWED_ACTIONS: "allowed feasible forbidden mask availableactions",
    meanings.ROW_PAIRS: "sindices aindices ix iexpand",
    meanings.OBSERVATIONS: "observationprob observationprobs observationmatrix observationfunction",
}
# Likewise, by the setting that makes such a variable harmless if the user gives it.
LOOKALIKES = {
    "start": {meanings.STORED_START: f"{NAMES['start']} init s0 startdist initialdist initdist initstate"},
    "terminal_rewards": {meanings.STORED_TERMINAL_REWARDS: f"{NAMES['terminal_rewards']} terminal salvage finalreward"},
    "horizon": {meanings.STORED_HORIZON: NAMES["horizon"]},
}
# These count only for arrays. A single number under such a name is likely a constant from which the model was built.
ARRAY_LOOKALIKES = {
    "start": {meanings.STORED_START: "x0 b0 p0 mu0"},
    "rewards": {meanings.REWARD: "cost costs penalty penalties"},
}


def leave_unused(source: Source, sizes: set[int], given: set[str]) -> None:
    """Name each variable of the file that was not used, and refuse any that could change the answer.

    Args:
        sizes: the lengths that an axis over the model's states or pairs has.
        given: the settings that the user gave, which take the place of what the file stores.
    """
    for name in source.unused():
        meaning = _suspected_meaning(source, name, sizes, given)
        if meaning is not None:
            raise source.account.refusal(source.path, source.kind(name), name, meaning)
        source.account.leave(source.path, f"{source.kind(name)} {name!r}")


def _suspected_meaning(source: Source, name: str, sizes: set[int], given: set[str]) -> Meaning | None:
    """What an unused variable may hold that could change the answer, or None if it seems harmless."""
    value = source.variables[name]
    if value is None:
        return None
    own_name = source.own_name(name)
    if own_name == "T" and own_name != name and "horizon" not in given:  # MDPSolve's struct has its horizon there
        horizon = single(value)
        if horizon is not None:
            return None if horizon == math.inf else meanings.STORED_HORIZON
    for meaning, names in (MEANINGS | _not_given(LOOKALIKES, given)).items():
        if column_key(own_name) in names.split():
            return meaning
    # For an array over states or pairs, one suggestive word in its name is enough.
    if sizes & set(shape_of(value)) and single(value) is None:
        return possible_meaning(own_name, _not_given(ARRAY_LOOKALIKES, given) | MEANINGS)
    return None


def _not_given(lookalikes: dict[str, dict[Meaning, str]], given: set[str]) -> dict[Meaning, str]:
    """The meanings, with their names, of the settings that the user did not give."""
    remaining: dict[Meaning, str] = {}
    for setting, names in lookalikes.items():
        if setting not in given:
            remaining |= names
    return remaining


def single(value: Any) -> Any:
    """The one number or text in a variable or a sheet, or None if it has more."""
    if isinstance(value, Table):
        if value.cells.size != 1:
            return None
        number = value.parse_numbers(value.cells.iloc[:, 0])[0]
        return value.cells.iat[0, 0] if np.isnan(number) else float(number)
    if isinstance(value, list):
        return single(value[0]) if len(value) == 1 else None
    if getattr(value, "size", None) == 1 and hasattr(value, "item"):
        return value.item()
    return value if isinstance(value, str) else None


def by_state(value: Any, what: str) -> ByState:
    """A stored vector, sheet or frame as a number for each state, with any labels that it has."""
    if isinstance(value, Table):
        raw = read_matrix(value, fits=lambda height, width: min(height, width) == 1)
    elif isinstance(value, pd.DataFrame) and value.shape[1] == 2:
        raw = RawArray.of(value.set_index(value.columns[0]), what)
    else:
        raw = RawArray.of(value, what)
    longest_axis = int(np.argmax(raw.shape))
    return ByState(raw.dense().ravel(), raw.labels[longest_axis])


def as_start(value: Any, origin: str) -> ByState | NamedStates | str:
    """A stored start: "uniform", the labels of the states to start from, or a probability for each state."""
    one = single(value)
    if one == "uniform":
        return "uniform"
    if one is not None:
        return NamedStates(as_labels([one]), origin)
    if isinstance(value, list) and all(isinstance(label, str) for label in value):
        return NamedStates(tuple(value), origin)
    return by_state(value, "start probabilities")
