"""A model that `MDP()` of the R packages pomdp and markovDP has made: a list with its states, actions and dynamics."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from policysearch.core.mdp import check_size
from policysearch.core.text import as_labels
from policysearch.errors import PolicySearchError
from policysearch.formats.entries import ROUNDING, Entries
from policysearch.formats.labels import Labels, align, relabel
from policysearch.formats.layouts import Storage, read_transitions
from policysearch.formats.raw_array import RawArray, shape_of
from policysearch.formats.sources import Source, Struct
from policysearch.problems.files import stored, wildcards

FIELDS = ("transition_prob", "states", "actions")


def find(source: Source) -> Struct | None:
    """The one such model in a file, or the one that the user named."""
    models = [struct for struct in source.structs("transition_prob") if _is_model(struct)]
    return models[0] if len(models) == 1 else None


def _is_model(struct: Struct) -> bool:
    if not all(field in struct for field in FIELDS):
        return False
    transitions = struct.peek("transition_prob")
    if isinstance(transitions, pd.DataFrame):
        return set(transitions) == {*wildcards.KEYS, "probability"}
    has_names = isinstance(struct.peek("states"), list) and isinstance(struct.peek("actions"), list)
    return has_names and (transitions is None or isinstance(transitions, dict))


def read(model: Struct, layout: str | None, with_rewards: bool) -> tuple[Entries, Storage | None]:
    """The transitions, labelled with the model's states and actions. Its rewards are left to the usual readers."""
    for field in ("transition_prob", "reward") if with_rewards else ("transition_prob",):
        if field in model and model.peek(field) is None:
            raise PolicySearchError(
                f"The {field} of {model.source.path} is a function or is missing, and no R code is run; save "
                "normalize_MDP(model), which has matrices."
            )
    states = _names(model.peek("states"), "s")
    actions = _names(model.peek("actions"), "a")
    given = model.take("transition_prob")
    storage = None
    if isinstance(given, dict):
        matrices = {action: _as_matrix(matrix, action, states) for action, matrix in given.items()}
        entries, storage = read_transitions(RawArray.of(matrices, "transitions"), layout)
        entries = _in_order(entries, actions)
    else:
        grid = model.source.grid(model.full_name("transition_prob"))
        assert grid is not None
        entries = wildcards.read_transitions(grid, states, actions)
    for field in ("states", "actions"):
        if not isinstance(model.peek(field), list):  # it only counts them
            model.take(field)
    _name_start(model, states)
    _check_absorbing(model, entries)
    return entries, storage


def _names(given: Any, prefix: str) -> Labels:
    """The labels of the states or actions. A single number is how many there are."""
    if not isinstance(given, list) and np.size(given) == 1:
        return tuple(f"{prefix}{number + 1}" for number in range(int(given.item())))
    return as_labels(np.ravel(given).tolist())


def _as_matrix(given: Any, action: str, states: Labels) -> RawArray:
    """One action's matrix, or what its keyword stands for. Axes with no labels are in the order of `states`."""
    size = len(states)
    keyword = stored.single(given) if isinstance(given, list) else None
    if keyword == "identity":
        given = sparse.eye_array(size)
    elif keyword == "uniform":
        check_size(size, size * size)
        given = np.full((size, size), 1 / size)
    if shape_of(given) != (size, size):
        raise PolicySearchError(
            f"The transitions of the action {action!r} are no matrix of {size:,} x {size:,} states; give one, or "
            '"identity" or "uniform".'
        )
    raw = RawArray.of(given, "transitions")
    orders = [align(labels, size, f"states of the action {action!r}", states) for labels in raw.labels]
    coords = tuple(relabel(indices, order) for indices, order in zip(raw.coords, orders, strict=True))
    return replace(raw, coords=coords, labels=(states, states))


def _in_order(entries: Entries, actions: Labels) -> Entries:
    """The entries with their actions in the model's order, which is what numbers in its tables refer to."""
    if entries.n_actions != len(actions):
        raise PolicySearchError(
            f"The model has {len(actions):,} actions, and transitions for {entries.n_actions:,}; give each its own."
        )
    order = align(entries.action_labels, len(actions), "actions of the transitions", actions)
    return entries._replace(actions=relabel(entries.actions, order), action_labels=actions)


def _name_start(model: Struct, states: Labels) -> None:
    """Turn a start that is one number into a label. In these packages it counts the states from 1."""
    number = stored.single(model.peek("start"))
    if isinstance(number, int | float) and number in range(1, len(states) + 1):
        model.source.variables[model.full_name("start")] = [states[int(number) - 1]]


def _check_absorbing(model: Struct, entries: Entries) -> None:
    """markovDP notes which states no action leaves. Where the transitions agree, that adds nothing to them."""
    names = model.peek("absorbing_states")
    if not isinstance(names, list):
        return
    leaves = (entries.states != entries.successors) & (entries.values > ROUNDING)
    left = np.array(entries.state_labels)[entries.states[leaves]]
    if not np.isin(names, left).any():
        model.take("absorbing_states")
