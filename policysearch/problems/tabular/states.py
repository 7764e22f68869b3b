"""A user's table of states: their labels and variables, where the process starts, and what the end is worth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from policysearch.core.spaces import Variable, as_labels
from policysearch.errors import PolicySearchError, suggest
from policysearch.formats.labels import Labels, align, as_numbers, column_key, is_count, match, match_key
from policysearch.formats.layouts import ROUNDING, numeric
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
START, TERMINAL = "start_probability", "terminal_reward"  # columns that are not variables
SPECIAL = {
    START: ("startprobability", "startprob", "initialprobability", "initialprob"),
    TERMINAL: ("terminalreward", "terminalrewards", "terminalvalue"),
}
LABEL_COLUMNS = ("state", "label", "name", "id", "stateid", "statename", "index", "")


@dataclass
class StateTable:
    labels: Labels | None
    columns: pd.DataFrame  # in the model's order
    stored: Labels | None = None  # the labels that the transitions have
    notes: tuple[str, ...] = ()  # on what was not used

    @classmethod
    def of(cls, states: States, count: int, stored: Labels | None) -> "StateTable":
        """Rows are matched to the labels `stored` with the transitions, where a column has them."""
        table = _frame(states, count)
        key, labels = _label_column(table, stored), stored
        if key is not None:
            own = as_labels(table[key])
            order = align(own, count, "labels in problem.states", stored)
            table = table.iloc[order].reset_index(drop=True)
            if not (stored and is_count(own, "")):
                labels = tuple(own[i] for i in order)
            measured = column_key(key) not in LABEL_COLUMNS and pd.api.types.is_numeric_dtype(table[key])
            if not measured and (len(_variable_names(table)) > 1 or not column_key(key)):
                table = table.drop(columns=key)
        notes: tuple[str, ...] = ()
        if "" in table:  # row names that are not the labels
            table = table.drop(columns="")
            notes = ("not used in the table of states: the column with no heading",)
        if not _variable_names(table):
            numbers = np.arange(count) if labels is None else as_numbers(labels)
            table = table.assign(state=labels if numbers is None else numbers)
        return cls(None if labels and labels[0] == "0" and is_count(labels, "") else labels, table, stored, notes)

    def variables(self) -> tuple[tuple[Variable, ...], Array]:
        """The variables, and their values as an array (variables, states)."""
        variables, values = zip(*(_variable(n, self.columns[n]) for n in _variable_names(self.columns)), strict=True)
        return variables, np.array(values, dtype=float)

    def _in_order(self, given: Any, what: str) -> Array:
        if not isinstance(given, ByState):
            return numeric(given, what).ravel()
        if len(given.values) != len(self.columns):
            return given.values
        return given.values[align(given.labels, len(self.columns), f"states of the {what}", self.stored, self.labels)]

    def start_chances(self, start: Start, usual: Array | None = None) -> Array:
        """A uniform start is over the `usual` states, by default all."""
        count = len(self.columns)
        given = self.columns.get(START, "uniform") if start is None else start
        if isinstance(given, str) and given == "uniform":
            return np.full(count, 1 / count) if usual is None else usual / usual.sum()
        if isinstance(given, NamedStates):
            named = np.isin(np.arange(count), [self._labelled(name, given.origin) for name in given.names])
            return named / named.sum()
        if np.isscalar(given):
            return (np.arange(count) == self._find(given)).astype(float)
        chances = self._in_order(given, "start probabilities")
        if len(chances) != count or not (chances >= 0).all() or abs(chances.sum() - 1) > ROUNDING:
            raise PolicySearchError(
                f"The start must be one state, or {count:,} probabilities that sum to 1; set problem.start."
            )
        return chances if abs(chances.sum() - 1) < 1e-12 else chances / chances.sum()

    def terminal_rewards(self, rewards: Any) -> Array | None:
        if (given := self.columns.get(TERMINAL) if rewards is None else rewards) is None:
            return None
        values = self._in_order(given, "terminal rewards")
        if len(values) != len(self.columns) or not np.isfinite(values).all():
            raise PolicySearchError(f"problem.terminal_rewards must be {len(self.columns):,} numbers, one per state.")
        return values

    def _labelled(self, name: str, origin: str) -> int:
        if match_key(name) not in map(match_key, self.labels or self.stored or ()):
            raise PolicySearchError(
                f"{origin} is {name}, which is no state's label; set problem.start to a label, to an index from 0, or "
                "to uniform."
            )
        return self._find(name) if self.labels else int(name)

    def _find(self, state: Any) -> int:
        """A state by its label, or by its index from 0 where that cannot be mistaken for a label."""
        labels, (name,), count = self.labels or (), as_labels([state]), len(self.columns)
        for key in (str, match_key):
            if len(found := [i for i, label in enumerate(labels) if key(label) == key(name)]) == 1:
                return found[0]
        numbers = as_numbers(labels) if labels else None
        if numbers is not None and not isinstance(state, str) and np.isclose(numbers, state, 1e-12, 0).any():
            return int(np.abs(numbers - state).argmin())
        if isinstance(state, int | np.integer) and 0 <= state < count and numbers is None:
            return int(state)
        known = suggest(name, labels[:1000]) if labels else f"Give an index from 0 to {count - 1:,}."
        raise PolicySearchError(f"problem.start is {state!r}, which is not a state. {known}")


def _frame(states: States, count: int) -> pd.DataFrame:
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
    special = {alias: name for name, aliases in SPECIAL.items() for alias in aliases}
    table = table.rename(columns=lambda name: special.get(column_key(str(name)), str(name)))
    if "" not in table and not pd.api.types.is_integer_dtype(table.index):
        table = table.reset_index(names="")
    if "" in table and (numbers := as_numbers(as_labels(table[""]))) is not None and is_count(as_labels(numbers)):
        table = table.drop(columns="")  # the row numbers that R and pandas write
    return table.reset_index(drop=True)


def _variable_names(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name not in (START, TERMINAL)]


def _label_column(table: pd.DataFrame, stored: Labels | None) -> str | None:
    names = _variable_names(table)
    named = [name for name in names if column_key(name) in LABEL_COLUMNS or len(names) == 1]
    named = [name for name in named if table[name].is_unique]
    others = names if stored and not is_count(stored, "") else []
    matching = (name for name in named + others if match(as_labels(table[name]), stored) is not None)
    # A lone variable that is not called a label need not repeat the model's labels.
    return next(matching, None) or next((n for n in named if not others or column_key(n) in LABEL_COLUMNS), None)


def _variable(name: str, column: pd.Series) -> tuple[Variable, Array]:
    if column.isna().any() or (pd.api.types.is_float_dtype(column) and np.isinf(column).any()):
        raise PolicySearchError(f"The state variable {name!r} has missing values; give every state one.")
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float)
        return Variable(name, float(values.min()), float(values.max()), whole=bool((values % 1 == 0).all())), values
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, categories = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, categories = pd.factorize(column.map(str))
    return Variable.categorical(name, tuple(map(str, categories))), codes
