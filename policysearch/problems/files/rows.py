"""Tables with a row for each transition or reward, under any labels."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError, suggest
from policysearch.problems.files.tables import BLANKS, Table, columns_in, with_header
from policysearch.problems.labels import Labels, as_numbers, match_key
from policysearch.problems.layouts import ROUNDING, Entries
from policysearch.problems.rewards import RewardTable, outcome_rewards

NAMES = {  # matched without regard to case, spaces and punctuation
    "from": "from from_state state_from idstatefrom current_state start_state state s origin source current",
    "action": "action idaction action_id action_name a act decision management treatment",
    "to": "to to_state state_to idstateto next_state state_next end_state new_state s' s’ state' s_next next_s s_prime "
    "sp next destination target successor",
    "probability": "probability prob p pr transition_probability transition_prob trans_prob probabilities freq",
    "reward": "reward rewards r utility payoff benefit",
    "cost": "cost costs",
}
COLUMNS = {column: names.split() for column, names in NAMES.items()}
KEYS = ("from", "action", "to")
TRANSITION = (*KEYS, "probability")


def has_transition_rows(grid: Table) -> bool:
    found = columns_in(grid, COLUMNS)
    keys = found & set(TRANSITION)
    return len(keys) == 4 or (len(keys) == 3 and grid.cells.shape[1] <= 6) or _is_wide(grid, found)


def _is_wide(grid: Table, found: set[str]) -> bool:
    """Whether each row is a state and an action, with a column for each next state."""
    return found & set(TRANSITION) == {"from", "action"} and len(grid.cells) >= grid.cells.shape[1] - 3 > 0


def has_reward_rows(grid: Table) -> bool:
    found = columns_in(grid, COLUMNS)
    return "from" in found and bool(found & {"reward", "cost"}) and ("action" in found or grid.cells.shape[1] <= 3)


def read_transition_rows(grid: Table, notes: list[str], with_rewards: bool) -> tuple[Entries, Entries | None]:
    """The transitions, and the rewards if they are wanted and the table has them."""
    found = columns_in(grid, COLUMNS)
    paid = found & {"reward", "cost"} if with_rewards else set()
    if _is_wide(grid, found):
        table = _melt(with_header(grid, {c: COLUMNS[c] for c in ("from", "action", *found & {"reward", "cost"})}))
    else:
        table = with_header(grid, {column: COLUMNS[column] for column in (*TRANSITION, *paid)})
    cells = table.cells["probability"]
    missing = cells.str.casefold().isin(BLANKS).to_numpy()
    chances = np.full(len(cells), np.nan)
    chances[~missing] = Table(table.path, table.cells[~missing], table.separator).numbers("probability")
    entries = _identify(table, np.nan_to_num(chances))
    if (partly := missing & np.isin(entries.pairs(), entries.pairs()[chances > 0])).any():
        row = table.cells.iloc[partly.argmax()]
        raise table.error(
            row.name, f"state {row['from']!r}, action {row['action']!r} has a missing probability; fill it in."
        )
    notes.append("one row per transition")
    if not paid:
        return entries, None
    rewards, possible = np.zeros(len(cells)), entries.values != 0
    rewards[possible] = net_rewards(Table(table.path, table.cells[possible], table.separator), notes)
    return entries, outcome_rewards(entries, rewards)


def _melt(table: Table) -> Table:
    kept = [column for column in table.cells if column in COLUMNS]
    cells = table.cells.drop(columns="", errors="ignore").melt(
        kept, var_name="to", value_name="probability", ignore_index=False
    )
    cells["probability"] = cells["probability"].replace("", "0")
    return Table(table.path, cells.sort_index(kind="stable"), table.separator)


def net_rewards(table: Table, notes: list[str]) -> Array:
    if "cost" not in table.cells:
        return table.numbers("reward")
    if "reward" in table.cells:
        raise PolicySearchError(f"{table.path} has both rewards and costs; keep one column, with what is to count.")
    notes.append("costs taken as negative rewards")
    return -table.numbers("cost")


def _identify(table: Table, chances: Array) -> Entries:
    """Labels that differ only in case or spacing are the same, unless each has probabilities of its own."""
    states, actions = pd.concat([table.labels("from"), table.labels("to")]), table.labels("action")

    def read(state_key: Callable[[str], object], action_key: Callable[[str], object]) -> Entries:
        (codes, state_labels), (taken, action_labels) = _number(states, state_key), _number(actions, action_key)
        sizes = len(state_labels), len(action_labels)
        return Entries(codes[: len(taken)], taken, codes[len(taken) :], chances, *sizes, state_labels, action_labels)

    merged = read(_spelling_key, _spelling_key)
    if (merged.n_states, merged.n_actions) == (states.nunique(), actions.nunique()):
        return merged
    apart = read(str, _spelling_key)
    if merged.row_sums().max() > 1 + ROUNDING:
        return next((e for e in (apart, read(_spelling_key, str), read(str, str)) if _is_complete(e)), merged)
    reached = np.array(apart.state_labels)[np.unique(apart.successors)]
    if _is_complete(apart) and (twice := pd.Series(reached).map(_spelling_key).duplicated(keep=False)).any():
        first = str(reached[twice.argmax()])
        other = next(str(x) for x in reached if x != first and _spelling_key(x) == _spelling_key(first))
        raise PolicySearchError(
            f"In {table.path}, {first!r} and {other!r} may be one state or two; spell them alike, or more differently."
        )
    return merged


def _is_complete(entries: Entries) -> bool:
    sums = entries.row_sums().reshape(entries.n_states, -1)
    return bool(((sums == 0) | (np.abs(sums - 1) <= ROUNDING)).all() and sums.any(axis=1).all())


def _spelling_key(label: str) -> object:
    number = as_numbers([label.replace(",", ".").replace("\u2212", "-")])
    return match_key(label).rstrip(".") if number is None else float(number[0])


def _number(cells: pd.Series, key: Callable[[str], object]) -> tuple[Array, Labels]:
    """Each cell's index, and the labels: numbers in order of size, and names in order of appearance."""
    codes, spellings = pd.factorize(cells)
    spellings = spellings.tolist()
    same, keys = pd.factorize(np.array([key(spelling) for spelling in spellings], dtype=object))
    commonest = pd.Series(np.bincount(codes)).groupby(same).idxmax().to_numpy()
    sizes = [_spelling_key(spellings[i]) for i in commonest]
    order = (
        np.argsort(np.array(sizes), kind="stable") if all(isinstance(s, float) for s in sizes) else np.arange(len(keys))
    )
    return np.argsort(order).astype(np.int32)[same][codes], tuple(spellings[i] for i in commonest[order])


def read_reward_rows(grid: Table, transitions: Entries | None, notes: list[str]) -> RewardTable | Entries:
    """Rewards by state, by state and action, or by transition, where any that are left out are 0."""
    found = columns_in(grid, COLUMNS) - {"probability"}
    table = with_header(grid, {column: COLUMNS[column] for column in found | ({"action"} if "to" in found else set())})
    values, keys = net_rewards(table, notes), [key for key in KEYS if key in found]
    states = pd.concat([table.labels(key) for key in keys if key != "action"])
    codes, state_labels = look_up(table, states, transitions and transitions.state_labels, "state")
    actions, action_labels = np.zeros(len(values), np.int32), None
    if "action" in found:
        known = transitions and transitions.action_labels
        actions, action_labels = look_up(table, table.labels("action"), known, "action")
    rows = pd.DataFrame({"from": codes[: len(values)], "action": actions, "to": codes[-len(values) :], "value": values})
    rows = rows.set_axis(table.cells.index).drop_duplicates()
    if (again := rows.duplicated(list(KEYS))).any():
        raise table.error(again.idxmax(), "this has another reward in an earlier row; keep one of them.")
    origins, taken, successors, values = (rows[column].to_numpy() for column in rows)
    sizes = len(state_labels), len(action_labels or [0])
    if "to" in found:
        return Entries(origins, taken, successors, values, *sizes, state_labels, action_labels)
    by_pair = np.full(sizes, np.nan)
    by_pair[origins, taken] = values
    return RewardTable(by_pair, state_labels, action_labels)


def look_up(table: Table, cells: pd.Series, known: Sequence[str] | None, what: str) -> tuple[Array, Labels]:
    """Each cell's index among the `known` labels, or where there are none, among the cells' own."""
    if not known:
        return _number(cells, _spelling_key)
    position = {_spelling_key(label): i for i, label in enumerate(known)} | {x: i for i, x in enumerate(known)}
    codes, spellings = pd.factorize(cells)
    found = np.array([position.get(x, position.get(_spelling_key(x), -1)) for x in spellings], np.int32)[codes]
    if (found < 0).any():
        line, label = cells.index[found.argmin()], cells.iloc[found.argmin()]
        raise table.error(line, f"the model has no {what} {label!r}. {suggest(label, known[:1000])}")
    return found, tuple(known)
