"""Field records: a row for each observed step, with its state, action, reward and next state."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError
from policysearch.core.problem import FiniteProblem
from policysearch.core.spaces import action_labels
from policysearch.problems.files.rows import COLUMNS, look_up, net_rewards
from policysearch.problems.files.surveys import locate_states
from policysearch.problems.files.tables import Table, columns_in, find_columns, read_grids, with_header
from policysearch.problems.labels import Labels, as_numbers, column_key

NOT_RECORDED = ("", "na", "n/a", "#n/a", "nan")
NEXT = ("next {}", "{} next", "{} after", "new {}", "{}'")


class Records(NamedTuple):
    before: Table  # a column for each state variable, or one called `state`
    after: Table
    actions: pd.Series
    rewards: Array
    notes: list[str]

    @classmethod
    def read(cls, path: str | Path) -> "Records":
        grid = max(read_grids(path).values(), key=lambda grid: len(columns_in(grid, COLUMNS)))
        paid = columns_in(grid, COLUMNS) & {"reward", "cost"} or {"reward"}
        table = with_header(grid, {column: COLUMNS[column] for column in ("action", *sorted(paid))})
        twins, notes = _twins(table), []
        unfinished = table.cells[list(twins.values())].map(str.casefold).isin(NOT_RECORDED).all(axis=1)
        if unfinished.all():
            raise PolicySearchError(f"No row of {table.path} has a next state; fill that in.")
        if unfinished.any():
            notes.append(f"{unfinished.sum():,} rows without a next state left out")
        cells = table.cells[~unfinished]
        for column in (*twins, *twins.values()):
            if (blank := cells[column].str.casefold().isin(NOT_RECORDED)).any():
                raise table.error(blank.idxmax(), f"{column!r} is missing; fill it in or delete the row.")
        names = ["state" if find_columns([name], {"": COLUMNS["from"]}) and len(twins) == 1 else name for name in twins]
        before, after = (
            Table(table.path, cells[list(c)].set_axis(names, axis=1), table.separator, cells)
            for c in (twins, twins.values())
        )
        table = Table(table.path, cells, table.separator)
        return cls(before, after, table.labels("action"), net_rewards(table, notes), notes)

    def on_their_own(self) -> tuple[pd.DataFrame, Labels, Array, Array, Array]:
        """The states and actions that occur, and the index of each record's state, action and next state."""
        both = pd.concat([self.before.cells, self.after.cells])
        columns = {}
        for name in both:
            numbers = self.before.parse_numbers(both[name])
            codes, labels = look_up(self.before, both[name], None, name)
            plain = np.isfinite(numbers).all() and (
                as_numbers(labels) is not None or both[name].str.contains(",").any()
            )
            columns[name] = numbers if plain else pd.Categorical.from_codes(codes, labels)
        frame = pd.DataFrame(columns)
        numbers, count = frame.groupby(list(columns), observed=True).ngroup().to_numpy(), len(self.actions)
        actions, names = look_up(self.before, self.actions, None, "action")
        return frame.iloc[np.unique(numbers, return_index=True)[1]], names, numbers[:count], actions, numbers[count:]

    def in_problem(self, problem: FiniteProblem) -> tuple[Array, Array]:
        """Each record's pair and next state."""
        states, after = (problem.index(locate_states(problem, table)) for table in (self.before, self.after))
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


def _twins(table: Table) -> dict[str, str]:
    """For each column that describes the state, the one that describes the next."""
    header = [name for name in table.cells if name not in ("action", "reward", "cost")]
    if len(found := find_columns(header, {key: COLUMNS[key] for key in ("from", "to")})) == 2:
        return {header[found["from"]]: header[found["to"]]}
    names = {column_key(name): name for name in header}
    twins = {
        name: names[key] for name in header for form in NEXT if name and (key := column_key(form.format(name))) in names
    }
    if not twins:
        raise PolicySearchError(
            f"{table.path} has no columns for a state and the next; call them state and next_state, or give two for "
            "each variable, such as deer and next_deer."
        )
    return twins
