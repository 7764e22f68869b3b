"""The tables of the R packages pomdp and markovDP, in which NA or * matches anything and the last match counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from policysearch.core.mdp import check_size
from policysearch.core.text import as_labels
from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.labels import Labels, as_numbers
from policysearch.formats.tables import TOP_ROWS, Table, columns_in, with_header
from policysearch.numerics.compute import Array
from policysearch.problems.files import meanings
from policysearch.problems.files.columns import MEANINGS, refuse_unknown_flags
from policysearch.problems.files.spellings import factorize, look_up, spelling_key
from policysearch.problems.tabular.rewards import RewardTable, outcome_rewards

KEYS = ("start.state", "action", "end.state")
WILDCARDS = ("na", "<na>", "n/a", "*", "")
ANY = -1  # the index that stands for a wildcard


class Patterns(NamedTuple):
    """The rows of such a table."""

    indices: Array  # (3, rows): the state, the action and the next state, each of which may be `ANY`
    values: Array

    def at(self, points: Array, sizes: tuple[int, int, int]) -> Array:
        """The value of the last row that matches each of the points (3, n), or 0 where none does.

        >>> rows = Patterns(np.array([[ANY, ANY], [ANY, 1], [ANY, ANY]]), np.array([5.0, -1.0]))
        >>> rows.at(np.array([[0, 0], [0, 1], [0, 0]]), sizes=(1, 2, 1)).tolist()
        [5.0, -1.0]
        """
        is_named = self.indices != ANY
        last_match = np.full(points.shape[1], -1)
        for named in np.unique(is_named, axis=1).T:  # the rows with wildcards in the same columns go together
            rows = np.flatnonzero((named == is_named.T).all(axis=1))
            row_keys = np.ravel_multi_index(tuple(self.indices[:, rows] * named[:, None]), sizes)
            point_keys = np.ravel_multi_index(tuple(points * named[:, None]), sizes)
            last_rows = pd.Series(rows).groupby(row_keys).max()
            last_match = np.maximum(last_match, last_rows.reindex(point_keys, fill_value=-1).to_numpy())
        return np.append(self.values, 0.0)[last_match]


def has_columns(grid: Table, value: str) -> bool:
    """Whether a grid has the packages' columns, with the numbers in one called `value`."""
    return len(columns_in(grid, _columns(value))) == len(KEYS) + 1


def has_wildcard_transitions(grid: Table) -> bool:
    """Whether a table of transitions has the packages' own headings, dots and all, and a wildcard under them."""
    for line, *header in grid.cells.head(TOP_ROWS).itertuples():
        if {*KEYS, "probability"} <= set(header):
            keys = grid.cells.loc[line:].iloc[:, [header.index(key) for key in KEYS]]
            return bool(keys.isin(["NA", "<NA>", "*"]).any(axis=None))
    return False


def read_transitions(grid: Table, states: Labels | None, actions: Labels | None) -> Entries:
    """The transitions. Without `states` and `actions`, the model has those that the table names."""
    table = _read_table(grid, "probability")
    states = states or _labels_in(pd.concat([table.cells["start.state"], table.cells["end.state"]]), table)
    actions = actions or _labels_in(table.cells["action"], table)
    sizes = len(states), len(actions), len(states)
    patterns = Patterns(_indices(table, (states, actions, states), sizes), table.numbers("probability"))
    points = _covered(patterns.indices[:, patterns.values != 0], sizes)
    return Entries(
        states=points[0],
        actions=points[1],
        successors=points[2],
        values=patterns.at(points, sizes),
        n_states=len(states),
        n_actions=len(actions),
        state_labels=states,
        action_labels=actions,
    )


def read_rewards(grid: Table, years: list[Entries]) -> list[RewardTable | Entries]:
    """The rewards for each of these years' transitions, or one table for all if the next state does not matter."""
    table = _read_table(grid, "value")
    model = years[0]
    sizes = model.n_states, model.n_actions, model.n_states
    labels = model.state_labels, model.action_labels, model.state_labels
    is_forbidden = table.cells["value"].str.casefold().isin(("-inf", "\u2212inf")).to_numpy()
    values = np.full(len(is_forbidden), -np.inf)
    values[~is_forbidden] = table.rows(~is_forbidden).numbers("value")
    patterns = Patterns(_indices(table, labels, sizes), values)

    if (patterns.indices[2] == ANY).all():
        all_pairs = np.indices((model.n_states, model.n_actions, 1)).reshape(3, -1)
        by_pair = patterns.at(all_pairs, sizes).reshape(model.n_states, model.n_actions)
        return [RewardTable(by_pair, model.state_labels, model.action_labels)]
    return [
        outcome_rewards(year, patterns.at(np.array([year.states, year.actions, year.successors]), sizes))
        for year in years
    ]


def _columns(value: str) -> dict[str, list[str]]:
    return {name: [name] for name in (*KEYS, value)}


def _read_table(grid: Table, value: str) -> Table:
    whole = with_header(grid, _columns(value), {"observation": ["observation"]})
    labels = list(KEYS)
    if "observation" in whole.cells:
        is_named = ~_is_wildcard(whole.cells["observation"])
        if is_named.any():
            fault = "the reward depends on an observation, and an MDP has none; write NA there, or delete the row."
            raise whole.error(is_named.idxmax(), fault, "observation")
        labels.append("observation")
    refuse_unknown_flags(whole, [*labels, value])
    whole.account.notes.append("NA and * match anything, and later rows win")
    return whole.reading(labels, [value], meanings=MEANINGS | {meanings.YEAR: "year"})


def _is_wildcard(cells: pd.Series) -> pd.Series:
    return cells.str.casefold().isin(WILDCARDS)


def _labels_in(cells: pd.Series, table: Table) -> Labels:
    named = cells[~_is_wildcard(cells)]
    if named.empty:
        raise PolicySearchError(
            f"{table.path} has only wildcards for its states or actions; save the whole model with saveRDS."
        )
    _, labels = factorize(named, spelling_key)
    return labels


def _indices(table: Table, labels: tuple[Labels | None, ...], sizes: tuple[int, int, int]) -> Array:
    """Each row's state, action and next state, as an array (3, rows)."""
    indices = np.full((len(KEYS), len(table.cells)), ANY)
    for row, (key, known, size) in enumerate(zip(KEYS, labels, sizes, strict=True)):
        cells = table.cells[key]
        is_named = ~_is_wildcard(cells) | cells.isin(known or ())
        if is_named.any():
            indices[row, is_named] = _positions(table, cells[is_named], known, size, key)
    return indices


def _positions(table: Table, cells: pd.Series, known: Labels | None, size: int, column: str) -> Array:
    """The index of each cell, which holds a label, or a number that counts from 1."""
    what = "action" if column == "action" else "state"
    counting = as_labels(range(1, size + 1))
    if not known:
        return look_up(table, cells, counting, what)[0]
    numbers = as_numbers(cells.unique().tolist())
    own_numbers = as_numbers(known)
    could_count = numbers is not None and np.isin(numbers, np.arange(1, size + 1)).all()
    are_labels = numbers is not None and own_numbers is not None and np.isin(numbers, own_numbers).all()
    if could_count and not are_labels:
        return look_up(table, cells, counting, what)[0]
    if own_numbers is None:  # rbind turns numbers among names into text
        names = dict(zip(counting, known, strict=True)) | {label: label for label in known}
        return look_up(table, cells.map(names).fillna(cells), known, what)[0]
    by_label, _ = look_up(table, cells, known, what)
    if could_count and column not in table.factors and (by_label != look_up(table, cells, counting, what)[0]).any():
        fault = f"the numbers in {column!r} may be labels or count from 1; make it a factor of labels, in an .rds file."
        raise table.error(cells.index[0], fault, column)
    return by_label


def _covered(indices: Array, sizes: tuple[int, int, int]) -> Array:
    """The distinct points (3, n) that these rows match."""
    for axis, size in enumerate(sizes):
        indices = np.unique(indices, axis=1)
        is_any = indices[axis] == ANY
        check_size(sizes[0] * sizes[1], int(is_any.sum()) * size)
        spread = indices[:, is_any].repeat(size, axis=1)
        spread[axis] = np.tile(np.arange(size), is_any.sum())
        indices = np.hstack([indices[:, ~is_any], spread])
    keys = np.unique(np.ravel_multi_index(tuple(indices), sizes))
    return np.array(np.unravel_index(keys, sizes))
