"""Field records: a row for each observed step, with its state, action, reward and next state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from policysearch.core.problem import FiniteProblem
from policysearch.core.spaces import action_labels, as_labels
from policysearch.errors import PolicySearchError, suggest
from policysearch.formats.account import Account
from policysearch.formats.labels import Labels, column_key
from policysearch.formats.sources import read_grid
from policysearch.formats.tables import Table, columns_in, find_columns, with_header
from policysearch.numerics.compute import Array
from policysearch.problems.files.columns import (
    COLUMNS,
    ENDINGS,
    MEANINGS,
    PAID,
    endings,
    net_rewards,
    refuse_unknown_flags,
    some,
)
from policysearch.problems.files.rows import look_up, spelling_key
from policysearch.problems.files.variables import as_numeric
from policysearch.problems.surveys import locate_states

NOT_RECORDED = ("", "na", "n/a", "nan", "null", "-", "–", "—")
NEXT = ("next {}", "{} next", "{} after", "new {}", "{}'")
RECORD_MEANINGS = {
    **MEANINGS,
    "how often each row was seen": "n count counts freq frequency weight weights times probability prob",
    "part of the next state": "next",
}
del RECORD_MEANINGS["observations of a hidden state"]  # in records, that is a row's number

EndState = str | float | Mapping[str, Any]  # a label, or the values of some variables


class Records(NamedTuple):
    before: Table  # a column for each state variable, or one called `state`
    after: Table
    actions: pd.Series
    rewards: Array
    ends: Array  # which rows end the episode; their `after` is not to be read

    @classmethod
    def read(cls, path: str | Path, account: Account, end_states: Sequence[EndState] = ()) -> "Records":
        grid = read_grid(path, COLUMNS, account)
        paid = sorted(columns_in(grid, some(*PAID))) or ["reward"]
        table = with_header(grid, some("action", *paid), some(*ENDINGS))
        twins = _twins(table)
        labels = ["action", *ENDINGS, *twins.get("state", ())]
        variables = [column for name, pair in twins.items() if name != "state" for column in pair]
        refuse_unknown_flags(table, [*labels, *paid, *variables])
        table = table.reading(labels, paid, variables, RECORD_MEANINGS)
        before, after = (_side(table, {name: pair[i] for name, pair in twins.items()}) for i in (0, 1))
        ends = endings(table) | _among(after, end_states)
        if (moving := _among(before, end_states, required=False)).any():
            moving[moving] = ~ends[moving] | (net_rewards(table.rows(moving)) != 0)
            if moving.any():
                fault = "this row gains, loses or moves in an end state; correct it, or end_states."
                raise table.error(table.cells.index[moving.argmax()], fault)
        after.cells = after.cells.mask(pd.Series(ends, after.cells.index), before.cells, axis=0)
        unfinished = after.cells.map(str.casefold).isin(NOT_RECORDED).all(axis=1)
        if unfinished.all():
            raise PolicySearchError(f"No row of {table.path} has a next state; fill that in.")
        if unfinished.any():
            account.notes.append(f"{unfinished.sum():,} rows without a next state left out")
        table, before, after = (part.rows(~unfinished) for part in (table, before, after))
        for i, side in enumerate((before, after)):
            for name, pair in twins.items():
                if (blank := side.cells[name].str.casefold().isin(NOT_RECORDED)).any():
                    raise side.error(blank.idxmax(), f"{pair[i]!r} is missing; fill it in or delete the row.", name)
        return cls(before, after, table.labels("action"), net_rewards(table), ends[~unfinished])

    def content(self) -> list[object]:
        """For a run's identity."""
        sides = [(name, "\0".join(cells)) for side in (self.before, self.after) for name, cells in side.cells.items()]
        return [sides, "\0".join(self.actions), self.rewards, self.ends]

    def on_their_own(self) -> tuple[pd.DataFrame, Labels, Array, Array, Array]:
        """The states and actions that occur, and the index of each record's state, action and next state."""
        both = pd.concat([self.before.cells, self.after.cells])
        columns = {}
        for name in both:
            numbers = as_numeric(self.before, both[name], name)
            columns[name] = _categories(self.before, both[name], name) if numbers is None else numbers
        frame = pd.DataFrame(columns)
        numbers, count = frame.groupby(list(columns), observed=True).ngroup().to_numpy(), len(self.actions)
        actions, names = look_up(self.before, self.actions, None, "action")
        return frame.iloc[np.unique(numbers, return_index=True)[1]], names, numbers[:count], actions, numbers[count:]

    def in_problem(self, problem: FiniteProblem) -> tuple[Array, Array]:
        """Each record's pair and next state."""
        states, after = (problem.index(locate_states(problem, table)[0]) for table in (self.before, self.after))
        codes = problem.pairs.action_codes

        def in_order(label: str) -> str:
            return " + ".join(sorted(part.strip() for part in label.casefold().split("+")))

        known = [in_order(label) for label in action_labels(problem.actions, codes)]
        pairs = problem.pairs.find(states, codes[look_up(self.before, self.actions.map(in_order), known, "action")[0]])
        if (pairs < 0).any():
            line, action = self.actions.index[pairs.argmin()], self.actions.iloc[pairs.argmin()]
            raise self.before.error(
                line, f"{problem.name} does not allow {action!r} in this state; correct one of them."
            )
        return pairs, after


def _twins(table: Table) -> dict[str, tuple[str, str]]:
    """For each state variable, its column before the step and after it. A state's label is the variable `state`."""
    header = [name for name in table.cells if name and name not in ("action", *PAID, *ENDINGS)]
    twins = {}
    if len(found := find_columns(header, some("from", "to"))) == 2:
        twins["state"] = header[found["from"]], header[found["to"]]
    names = {column_key(name): name for name in header if name not in twins.get("state", ())}
    for name in names.values():
        later = [names[key] for form in NEXT if (key := column_key(form.format(name))) in names]
        if later:
            twins.setdefault("state" if column_key(name) == "state" else name, (name, later[0]))
    if not twins:
        raise PolicySearchError(
            f"{table.path} has no columns for a state and the next; call them state and next_state, or give two for "
            "each variable, such as deer and next_deer."
        )
    return twins


def _side(table: Table, columns: Mapping[str, str]) -> Table:
    """These columns, under the names of their variables."""
    cells = table.cells[list(columns.values())].set_axis(list(columns), axis=1)
    return replace(table, cells=cells, places={name: table.places[column] for name, column in columns.items()})


def _among(side: Table, states: Sequence[EndState], required: bool = True) -> Array:
    """Which rows are in one of these states."""
    found = np.zeros(len(side.cells), bool)
    columns = {column_key(name): name for name in side.cells}
    for state in states:
        if not isinstance(state, Mapping):
            if len(columns) > 1 and "state" not in columns:
                raise PolicySearchError(
                    f"These records have several variables; give each of end_states as {{{side.cells.columns[0]}: 0}}."
                )
            state = {"state" if "state" in columns else side.cells.columns[0]: state}
        matches = np.ones(len(found), bool)
        for name, value in state.items():
            if column_key(str(name)) not in columns:
                raise PolicySearchError(f"end_states names the variable {name!r}. {suggest(str(name), side.cells)}")
            cells, key = side.cells[columns[column_key(str(name))]], spelling_key(as_labels([value])[0])
            matches &= cells.isin([cell for cell in cells.unique() if spelling_key(cell) == key]).to_numpy()
        if required and not matches.any():
            raise PolicySearchError(f"No row of {side.path} leads to the end state {dict(state)}; correct end_states.")
        found |= matches
    return found


def _categories(table: Table, cells: pd.Series, name: str) -> pd.Categorical:
    """Labels with a comma are kept as written, since "1,1" and "1,10" are one number and two labels."""
    if cells.str.fullmatch(r"\d+,\d+").any():
        return pd.Categorical(cells, cells.unique())
    return pd.Categorical.from_codes(*look_up(table, cells, None, name))
