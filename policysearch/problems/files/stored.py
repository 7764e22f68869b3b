"""The settings that a model's file stores beside its transitions: the start, the horizon and others."""

import math
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.spaces import as_labels
from policysearch.formats.account import possible_meaning
from policysearch.formats.labels import column_key
from policysearch.formats.layouts import RawArray
from policysearch.formats.sources import Source
from policysearch.formats.tables import Table
from policysearch.problems.files.grids import read_matrix
from policysearch.problems.tabular.states import ByState, NamedStates

NAMES = {
    "start": "start starts startstate startprob startprobability startprobabilities startdistribution initial "
    "initialstate initialdistribution initialprobability initialprobabilities",
    "terminal_rewards": "terminalreward terminalrewards terminalvalue terminalvalues vterm",
    "horizon": "horizon timehorizon",
    "discount": "discount",
    "layout": "layout",
    "idle_action": "idleaction",
    "action_amounts": "actionamounts",
    "estimated": "estimatedmodel",
}
SETTINGS = {setting: names.split() for setting, names in NAMES.items()}

# For each setting, what a variable that stands in for it holds, and the names that suggest so.
LOOKALIKES = {
    "start": ("where the process starts", f"{NAMES['start']} init s0 startdist initialdist initdist initstate"),
    "terminal_rewards": ("what the end is worth", f"{NAMES['terminal_rewards']} terminal salvage finalreward"),
    "horizon": ("a horizon", NAMES["horizon"]),
}
MEANINGS = {
    "where episodes end": "done absorbing absorbingstate absorbingstates terminalstate terminalstates endstates",
    "which actions are allowed": "allowed feasible forbidden mask availableactions",
    "the state and action of each row": "sindices aindices ix",
    "observations of a hidden state": "observationprob observationprobs observationmatrix observationfunction",
}
ARRAY_MEANINGS = {  # a single number under such a name is likely a constant from which the model was built
    "start": ("where the process starts", "x0 b0 p0 mu0"),
    "rewards": ("a reward or a cost", "cost costs penalty penalties"),
}


def leave_unused(source: Source, sizes: set[int], given: set[str]) -> None:
    """Name each variable of the file that was not used, and refuse any that could change the answer.

    Args:
        sizes: the lengths that an axis over the model's states or pairs has.
        given: the settings that the user gave, which take the place of what the file stores.
    """
    for name in source.unused():
        value, own = source.variables[name], source.own_name(name)
        meanings = MEANINGS | dict(entry for key, entry in LOOKALIKES.items() if key not in given)
        meaning = next((m for m, names in meanings.items() if column_key(own) in names.split()), None)
        if sizes & set(getattr(value, "shape", ())) and single(value) is None:
            meanings = dict(entry for key, entry in ARRAY_MEANINGS.items() if key not in given)
            meaning = meaning or possible_meaning(own, meanings) or possible_meaning(own, MEANINGS)
        if own == "T" and own != name and "horizon" not in given and single(value) is not None:  # as in MDPSolve
            meaning = "a horizon" if single(value) != math.inf else None
        if meaning and value is not None:
            setting = next((key for key, (what, _) in LOOKALIKES.items() if what == meaning), None)
            remedy = f"set problem.{setting}" if setting else ""
            raise source.account.refusal(source.path, source.kind(name), name, meaning, remedy)
        source.account.leave(source.path, f"{source.kind(name)} {name!r}")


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
    """A number for each state, with any labels that it has."""
    if isinstance(value, Table):
        raw = read_matrix(value, lambda *shape: min(shape) == 1)
    elif isinstance(value, pd.DataFrame) and value.shape[1] == 2:
        raw = RawArray.of(value.set_index(value.columns[0]), what)
    else:
        raw = RawArray.of(value, what)
    return ByState(raw.dense().ravel(), raw.labels[int(np.argmax(raw.shape))])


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
