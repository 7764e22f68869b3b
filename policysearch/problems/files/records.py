"""Field records: a row for each observed step, with its state, action, reward and next state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from policysearch.core.actions import action_labels
from policysearch.core.problem import FiniteProblem
from policysearch.core.text import as_labels
from policysearch.errors import PolicySearchError, suggest
from policysearch.formats.account import Account
from policysearch.formats.labels import Labels, column_key
from policysearch.formats.sources import read_grid
from policysearch.formats.tables import Table, columns_in, find_columns, with_header
from policysearch.numerics.compute import Array
from policysearch.problems.files import meanings
from policysearch.problems.files.columns import (
    COLUMNS,
    ENDINGS,
    MEANINGS,
    REWARD_COLUMNS,
    aliases_of,
    endings,
    net_rewards,
    refuse_unknown_flags,
)
from policysearch.problems.files.spellings import look_up, spelling_key
from policysearch.problems.files.variables import as_numeric
from policysearch.problems.surveys import locate_states

NOT_RECORDED = ("", "na", "n/a", "nan", "null", "-", "–", "—")
NEXT_HEADINGS = ("next {}", "{} next", "{} after", "new {}", "{}'")  # of a variable's value after the step
RECORD_MEANINGS = {
    **MEANINGS,
    meanings.ROW_COUNT: "n count counts freq frequency weight weights times probability prob",
    meanings.NEXT_STATE: "next",
}
del RECORD_MEANINGS[meanings.OBSERVATIONS]  # in records, an observation is a row's number

EndState = str | float | Mapping[str, Any]  # a label, or the values of some variables


class Records(NamedTuple):
    """Observed steps, one to a row."""

    before: Table  # a column for each state variable, or one called `state`
    after: Table  # the same columns, after the step
    actions: pd.Series
    rewards: Array
    ends: Array  # which rows end the episode; their `after` is not to be read

    @classmethod
    def read(cls, path: str | Path, account: Account, end_states: Sequence[EndState] = ()) -> "Records":
        """The records in a file, less the rows that have no next state.

        Args:
            end_states: a row that leads to one of these ends the episode, as a flagged row does.
        """
        table, before_columns, after_columns = _read_table(path, account)
        before = _select(table, before_columns)
        after = _select(table, after_columns)
        ends = endings(table) | _is_among(after, end_states)
        _refuse_steps_after_end(table, _is_among(before, end_states, required=False), ends)

        # A row that ends the episode needs no next state, so its own state stands in.
        after.cells = after.cells.mask(pd.Series(ends, index=after.cells.index), before.cells, axis=0)
        unfinished = after.cells.map(str.casefold).isin(NOT_RECORDED).all(axis=1)
        if unfinished.all():
            raise PolicySearchError(f"No row of {table.path} has a next state; fill that in.")
        if unfinished.any():
            account.notes.append(f"{unfinished.sum():,} rows without a next state left out")
        table = table.rows(~unfinished)
        before = before.rows(~unfinished)
        after = after.rows(~unfinished)
        _refuse_gaps(before, before_columns)
        _refuse_gaps(after, after_columns)
        return cls(
            before=before,
            after=after,
            actions=table.labels("action"),
            rewards=net_rewards(table),
            ends=ends[~unfinished],
        )

    def content(self) -> list[object]:
        """All that the records say, in a form that can be digested for a run's identity."""
        columns = []
        for side in (self.before, self.after):
            columns += [(name, "\0".join(cells)) for name, cells in side.cells.items()]
        return [columns, "\0".join(self.actions), self.rewards, self.ends]

    def on_their_own(self) -> tuple[pd.DataFrame, Labels, Array, Array, Array]:
        """Index the records where there is no model, by the states and actions that occur in them.

        Returns:
            A frame with a row for each state, the actions' names, and three arrays (records,): the index of each
            record's state, action and next state.
        """
        both = pd.concat([self.before.cells, self.after.cells])
        columns = {}
        for name in both:
            numbers = as_numeric(self.before, both[name], name)
            columns[name] = _categories(self.before, both[name], name) if numbers is None else numbers
        frame = pd.DataFrame(columns)
        indices = frame.groupby(list(columns), observed=True).ngroup().to_numpy()
        _, first_rows = np.unique(indices, return_index=True)
        states, next_states = np.split(indices, 2)
        actions, action_names = look_up(self.before, self.actions, None, "action")
        return frame.iloc[first_rows], action_names, states, actions, next_states

    def in_problem(self, problem: FiniteProblem) -> tuple[Array, Array]:
        """The index in the problem of each record's state-action pair, and of its next state."""
        states = problem.index(locate_states(problem, self.before)[0])
        next_states = problem.index(locate_states(problem, self.after)[0])
        codes = problem.pairs.action_codes
        known = [_sorted_parts(label) for label in action_labels(problem.actions, codes)]
        actions, _ = look_up(self.before, self.actions.map(_sorted_parts), known, "action")
        pairs = problem.pairs.find(states, codes[actions])
        if (pairs < 0).any():
            first = pairs.argmin()
            fault = f"{problem.name} does not allow {self.actions.iloc[first]!r} in this state; correct one of them."
            raise self.before.error(self.actions.index[first], fault)
        return pairs, next_states


def _sorted_parts(action: str) -> str:
    """A joint action such as "Thin B + burn A", in one spelling whatever the order of its parts."""
    return " + ".join(sorted(part.strip() for part in action.casefold().split("+")))


def _read_table(path: str | Path, account: Account) -> tuple[Table, dict[str, str], dict[str, str]]:
    """The table of the columns that are used, and each state variable's heading before the step and after it."""
    grid = read_grid(path, COLUMNS, account)
    reward_columns = sorted(columns_in(grid, aliases_of(*REWARD_COLUMNS))) or ["reward"]
    table = with_header(grid, required=aliases_of("action", *reward_columns), optional=aliases_of(*ENDINGS))
    before, after = _state_columns(table)
    labels = ["action", *ENDINGS]
    variables: list[str] = []
    for name in before:
        if name == "state":
            labels += [before[name], after[name]]
        else:
            variables += [before[name], after[name]]
    refuse_unknown_flags(table, [*labels, *reward_columns, *variables])
    table = table.reading(labels, numeric=reward_columns, either=variables, meanings=RECORD_MEANINGS)
    return table, before, after


def _state_columns(table: Table) -> tuple[dict[str, str], dict[str, str]]:
    """Each state variable's heading before the step, and after it. A state's label is the variable `state`."""
    header = [name for name in table.cells if name and name not in ("action", *REWARD_COLUMNS, *ENDINGS)]
    before = {}
    after = {}
    found = find_columns(header, aliases_of("from", "to"))
    if len(found) == 2:
        before["state"] = header[found["from"]]
        after["state"] = header[found["to"]]
    taken = {*before.values(), *after.values()}
    headings = {column_key(heading): heading for heading in header if heading not in taken}
    for key, heading in headings.items():
        variable = "state" if key == "state" else heading
        next_keys = [column_key(form.format(heading)) for form in NEXT_HEADINGS]
        next_headings = [headings[next_key] for next_key in next_keys if next_key in headings]
        if next_headings and variable not in before:
            before[variable] = heading
            after[variable] = next_headings[0]
    if not before:
        raise PolicySearchError(
            f"{table.path} has no columns for a state and the next; call them state and next_state, or give two for "
            "each variable, such as deer and next_deer."
        )
    return before, after


def _select(table: Table, columns: Mapping[str, str]) -> Table:
    """The table of each variable's column, under the variable's name."""
    cells = table.cells[list(columns.values())].set_axis(list(columns), axis=1)
    return replace(table, cells=cells, places={name: table.places[column] for name, column in columns.items()})


def _refuse_steps_after_end(table: Table, in_end_state: Array, ends: Array) -> None:
    """A row that starts in an end state must end the episode, and pay nothing."""
    if not in_end_state.any():
        return
    rows = table.rows(in_end_state)
    is_active = ~ends[in_end_state] | (net_rewards(rows) != 0)
    if is_active.any():
        fault = "this row gains, loses or moves in an end state; correct it, or end_states."
        raise table.error(rows.cells.index[is_active.argmax()], fault)


def _refuse_gaps(side: Table, columns: Mapping[str, str]) -> None:
    for name, heading in columns.items():
        is_missing = side.cells[name].str.casefold().isin(NOT_RECORDED)
        if is_missing.any():
            raise side.error(is_missing.idxmax(), f"{heading!r} is missing; fill it in or delete the row.", name)


def _is_among(side: Table, states: Sequence[EndState], required: bool = True) -> Array:
    """Which rows are in one of these states. If `required`, a state that no row is in is refused."""
    found = np.zeros(len(side.cells), bool)
    columns = {column_key(name): name for name in side.cells}
    for state in states:
        values = state if isinstance(state, Mapping) else {_label_variable(side): state}
        matches = np.ones(len(found), bool)
        for name, value in values.items():
            column = columns.get(column_key(str(name)))
            if column is None:
                raise PolicySearchError(f"end_states names the variable {name!r}. {suggest(str(name), side.cells)}")
            matches &= _spells(side.cells[column], value)
        if required and not matches.any():
            raise PolicySearchError(f"No row of {side.path} leads to the end state {dict(values)}; correct end_states.")
        found |= matches
    return found


def _label_variable(side: Table) -> str:
    """The variable that an end state refers to when it is given as a single value."""
    names = side.cells.columns
    if "state" in names:
        return "state"
    if len(names) > 1:
        raise PolicySearchError(f"These records have several variables; give each of end_states as {{{names[0]}: 0}}.")
    return names[0]


def _spells(cells: pd.Series, value: Any) -> Array:
    """Which cells are a spelling of this value."""
    key = spelling_key(as_labels([value])[0])
    spellings = [cell for cell in cells.unique() if spelling_key(cell) == key]
    return cells.isin(spellings).to_numpy()


def _categories(table: Table, cells: pd.Series, name: str) -> pd.Categorical:
    """The cells as categories. Those with a comma stay as written: "1,1" and "1,10" are one number and two labels."""
    if cells.str.fullmatch(r"\d+,\d+").any():
        return pd.Categorical(cells, cells.unique())
    codes, labels = look_up(table, cells, None, name)
    return pd.Categorical.from_codes(codes, labels)
