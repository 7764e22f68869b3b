"""A user's table of states: their labels and variables, where the process starts, and what the end is worth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from policysearch.core.text import as_labels
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError, suggest
from policysearch.formats.entries import ROUNDING
from policysearch.formats.labels import Labels, align, as_numbers, column_key, is_count, is_index, match, match_key
from policysearch.formats.raw_array import numeric
from policysearch.numerics.compute import Array


class ByState(NamedTuple):
    """A number for each state, in the order of `labels` if it has any."""

    values: Array
    labels: Labels | None


class NamedStates(NamedTuple):
    """States that a file names. A number there is a label only, since an index may count from 0 or from 1."""

    names: Labels
    origin: str  # for a message


Start: TypeAlias = float | str | Sequence[float] | Array | ByState | NamedStates | None
States: TypeAlias = pd.DataFrame | Mapping[str, Any] | Sequence[Any] | Array | None

# Two columns that are not variables, and the headings that they may go by.
START = "start_probability"
TERMINAL = "terminal_reward"
SPECIAL = {
    START: ("startprobability", "startprob", "initialprobability", "initialprob"),
    TERMINAL: ("terminalreward", "terminalrewards", "terminalvalue"),
}
LABEL_COLUMNS = ("state", "label", "name", "id", "stateid", "statename", "index", "")  # headings of labels


@dataclass
class StateTable:
    """A model's states, with a row for each, and a column for each variable and perhaps for `START` and `TERMINAL`."""

    labels: Labels | None  # None where the states are only numbered from 0
    columns: pd.DataFrame  # in the model's order
    stored: Labels | None = None  # the labels that the transitions have
    notes: tuple[str, ...] = ()  # on what was not used

    @classmethod
    def of(cls, states: States, count: int, stored: Labels | None) -> "StateTable":
        """From the user's labels or table. With no other variable, the label or index is one, called `state`.

        Args:
            count: how many states the model has.
            stored: the transitions' labels. Where a column has them, the rows are put in their order.
        """
        table = _as_frame(states, count)
        labels = stored
        label_column = _label_column(table, stored)
        if label_column is not None:
            own = as_labels(table[label_column])
            order = align(own, count, "labels in problem.states", stored)
            table = table.iloc[order].reset_index(drop=True)
            if not (stored and is_count(own, prefix="")):
                labels = tuple(own[i] for i in order)
            if not _is_also_variable(table, label_column):
                table = table.drop(columns=label_column)
        notes: tuple[str, ...] = ()
        if "" in table:  # row names that are not the labels
            table = table.drop(columns="")
            notes = ("not used in the table of states: the column with no heading",)
        if not _variable_names(table):
            numbers = np.arange(count) if labels is None else as_numbers(labels)
            table = table.assign(state=labels if numbers is None else numbers)
        if labels and is_index(labels):
            labels = None
        return cls(labels=labels, columns=table, stored=stored, notes=notes)

    def variables(self) -> tuple[tuple[Variable, ...], Array]:
        """The variables, and their values as an array (variables, states)."""
        variables = []
        rows = []
        for name in _variable_names(self.columns):
            variable, values = _variable(name, self.columns[name])
            variables.append(variable)
            rows.append(values)
        return tuple(variables), np.array(rows, dtype=float)

    def start_chances(self, start: Start, usual: Array | None = None) -> Array:
        """The probability of starting in each state, as an array (states,).

        Args:
            start: one state, several named ones, "uniform", or a probability for each. By default the table's own
                column, or else "uniform".
            usual: a mask of the states that a uniform start is over. By default all.
        """
        count = len(self.columns)
        given = self.columns.get(START, "uniform") if start is None else start
        if isinstance(given, str) and given == "uniform":
            return np.full(count, 1 / count) if usual is None else usual / usual.sum()
        if isinstance(given, NamedStates):
            indices = [self._find_label(name, given.origin) for name in given.names]
            is_named = np.isin(np.arange(count), indices)
            return is_named / is_named.sum()
        if np.isscalar(given):
            return (np.arange(count) == self._find(given)).astype(float)
        chances = self._in_order(given, "start probabilities")
        if len(chances) != count or not (chances >= 0).all() or abs(chances.sum() - 1) > ROUNDING:
            raise PolicySearchError(
                f"The start must be one state, or {count:,} probabilities that sum to 1; set problem.start."
            )
        return chances if abs(chances.sum() - 1) < 1e-12 else chances / chances.sum()

    def terminal_rewards(self, rewards: Any) -> Array | None:
        """What each state is worth at the horizon: `rewards`, or else the table's own column, or else None."""
        given = self.columns.get(TERMINAL) if rewards is None else rewards
        if given is None:
            return None
        values = self._in_order(given, "terminal rewards")
        if len(values) != len(self.columns) or not np.isfinite(values).all():
            raise PolicySearchError(f"problem.terminal_rewards must be {len(self.columns):,} numbers, one per state.")
        return values

    def _in_order(self, given: Any, what: str) -> Array:
        """A number for each state, in the model's order. The caller refuses a wrong length."""
        if not isinstance(given, ByState):
            return numeric(given, what).ravel()
        count = len(self.columns)
        if len(given.values) != count:
            return given.values
        order = align(given.labels, count, f"states of the {what}", stored=self.stored, chosen=self.labels)
        return given.values[order]

    def _find_label(self, name: str, origin: str) -> int:
        """The index of the state that a file names. Unlike `_find`, it never takes a number for an index."""
        labels = self.labels or self.stored or ()
        if match_key(name) not in map(match_key, labels):
            raise PolicySearchError(
                f"{origin} is {name}, which is no state's label; set problem.start to a label, to an index from 0, or "
                "to uniform."
            )
        return self._find(name) if self.labels else int(name)

    def _find(self, state: Any) -> int:
        """The index of a state, given its label, or its index from 0 where that cannot be mistaken for a label."""
        labels = self.labels or ()
        count = len(self.columns)
        name = as_labels([state])[0]
        for key in (str, match_key):
            found = [i for i, label in enumerate(labels) if key(label) == key(name)]
            if len(found) == 1:
                return found[0]
        numbers = as_numbers(labels) if labels else None
        if numbers is None:
            if isinstance(state, int | np.integer) and 0 <= state < count:
                return int(state)
        elif not isinstance(state, str) and np.isclose(numbers, state, rtol=1e-12, atol=0).any():
            return int(np.abs(numbers - state).argmin())
        hint = suggest(name, labels[:1000]) if labels else f"Give an index from 0 to {count - 1:,}."
        raise PolicySearchError(f"problem.start is {state!r}, which is not a state. {hint}")


def _as_frame(states: States, count: int) -> pd.DataFrame:
    """The user's states as a frame with `count` rows. Any row names become a column with the heading ""."""
    if states is None:
        return pd.DataFrame(index=range(count))
    try:
        table = pd.DataFrame(states if isinstance(states, pd.DataFrame | Mapping) else {"state": list(states)})
    except (TypeError, ValueError):
        raise PolicySearchError(
            "problem.states must be a list of labels, or a table of equally long columns."
        ) from None
    if len(table) != count:
        raise PolicySearchError(
            f"problem.states has {len(table):,} rows, but the model has {count:,} states; give one row for each, in "
            "the model's order, under a header."
        )
    table = table.rename(columns=_standard_heading)
    if "" not in table and not pd.api.types.is_integer_dtype(table.index):
        table = table.reset_index(names="")
    if "" in table and _is_row_numbers(table[""]):
        table = table.drop(columns="")
    return table.reset_index(drop=True)


def _standard_heading(heading: object) -> str:
    for name, aliases in SPECIAL.items():
        if column_key(str(heading)) in aliases:
            return name
    return str(heading)


def _is_row_numbers(column: pd.Series) -> bool:
    """Whether the column only counts the rows, as R and pandas write one."""
    numbers = as_numbers(as_labels(column))
    return numbers is not None and is_count(as_labels(numbers))


def _variable_names(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name not in (START, TERMINAL)]


def _label_column(table: pd.DataFrame, stored: Labels | None) -> str | None:
    """The column that labels the states, if any. One that has the transitions' labels comes first."""
    names = _variable_names(table)
    likely = [name for name in names if column_key(name) in LABEL_COLUMNS or len(names) == 1]
    likely = [name for name in likely if table[name].is_unique]
    model_has_names = bool(stored and not is_count(stored, prefix=""))
    candidates = likely + names if model_has_names else likely
    matching = next((name for name in candidates if match(as_labels(table[name]), stored) is not None), None)
    if matching:
        return matching
    if model_has_names:  # a lone variable that is not called a label need not repeat the model's labels
        likely = [name for name in likely if column_key(name) in LABEL_COLUMNS]
    return likely[0] if likely else None


def _is_also_variable(table: pd.DataFrame, label_column: str) -> bool:
    """Whether the labels describe the states too: they measure something, or are the only column and have a heading."""
    key = column_key(label_column)
    if key not in LABEL_COLUMNS and pd.api.types.is_numeric_dtype(table[label_column]):
        return True
    return bool(key) and len(_variable_names(table)) == 1


def _variable(name: str, column: pd.Series) -> tuple[Variable, Array]:
    """The variable that a column describes, and its value in each state: a number, or a category's code."""
    if column.isna().any() or (pd.api.types.is_float_dtype(column) and np.isinf(column).any()):
        raise PolicySearchError(f"The state variable {name!r} has missing values; give every state one.")
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float)
        whole = bool((values % 1 == 0).all())
        return Variable(name, float(values.min()), float(values.max()), whole=whole), values
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        categories = column.cat.categories
    else:
        codes, categories = pd.factorize(column.map(str))
    return Variable.categorical(name, tuple(map(str, categories))), codes
