"""Tables with a row for each transition or reward, under any labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from policysearch.errors import PolicySearchError, suggest
from policysearch.formats.account import COMMENTARY
from policysearch.formats.labels import Labels, as_numbers, match_key
from policysearch.formats.layouts import ROUNDING, Entries
from policysearch.formats.tables import BLANKS, Table, columns_in, with_header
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
from policysearch.problems.tabular.rewards import RewardTable, outcome_rewards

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


class TransitionRows(NamedTuple):
    transitions: Entries
    rewards: Entries | None
    estimated: bool  # whether the table is marked as an estimate


def read_transition_rows(grid: Table, with_rewards: bool) -> TransitionRows:
    """The transitions, and the rewards if they are wanted and the table has them."""
    optional = some(*PAID, *ENDINGS, "estimated")
    if _is_wide(grid, columns_in(grid, COLUMNS)):
        whole = _melt(with_header(grid, some("from", "action"), optional))
    else:
        whole = with_header(grid, some(*TRANSITION), optional)
    paid = [column for column in PAID if column in whole.cells and with_rewards]
    if "reward" in whole.cells and not with_rewards:  # problem.rewards takes its place
        whole.account.leave(whole.path, "column 'reward'")
        whole = replace(whole, cells=whole.cells.drop(columns="reward"))
    labels, numeric = [*KEYS, *ENDINGS, "estimated"], ["probability", *paid]
    refuse_unknown_flags(whole, labels + numeric)
    table = whole.reading(labels, numeric, meanings=MEANINGS)
    missing = table.cells["probability"].str.casefold().isin(BLANKS).to_numpy()
    chances = np.zeros(len(missing))
    chances[~missing] = table.rows(~missing).numbers("probability")
    entries = _identify(table, chances)
    if (partly := missing & np.isin(entries.pairs(), entries.pairs()[chances > 0])).any():
        row = table.cells.iloc[partly.argmax()]
        fault = f"state {row['from']!r}, action {row['action']!r} has a missing probability; fill it in."
        raise table.error(row.name, fault, "probability")
    if entries.row_sums().max() > 1 + ROUNDING:
        _refuse_several_models(entries, table, whole)
    table.account.notes.append("one row per transition")
    if (ends := endings(table)).any():
        entries = entries._replace(ends=ends)
    estimated = "estimated" in table.cells and bool(table.flags("estimated").any())
    if not paid:
        return TransitionRows(entries, None, estimated)
    rewards, possible = np.zeros(len(chances)), entries.values != 0
    rewards[possible] = net_rewards(table.rows(possible))
    return TransitionRows(entries, outcome_rewards(entries, rewards), estimated)


def _melt(table: Table) -> Table:
    """A column for each next state, as a row for each."""
    successors = [name for name in table.cells if name not in COLUMNS and name and not name.startswith("column ")]
    successors = [name for name in successors if name.casefold() not in COMMENTARY or name in set(table.cells["from"])]
    table.use(successors)
    kept = [column for column in table.cells if column not in successors]
    cells = table.cells.melt(kept, var_name="to", value_name="probability", ignore_index=False)
    cells["probability"] = cells["probability"].replace("", "0")
    return replace(table, cells=cells.sort_index(kind="stable"))


def _refuse_several_models(entries: Entries, table: Table, whole: Table) -> None:
    """Chances that sum past 1 may be those of several models, which the unused columns tell apart."""
    unused = [name for name in whole.cells if name and name not in table.cells]
    others = whole.cells if len(whole.cells) == len(table.cells) else whole.cells.loc[table.cells.index]
    for names in [*combinations(unused, 1), *combinations(unused, 2)]:
        groups = [entries.pairs(), *(others[name].to_numpy() for name in names)]
        sums = pd.Series(entries.values).groupby(groups).sum()
        if ((sums == 0) | ((sums - 1).abs() <= ROUNDING)).all():
            raise PolicySearchError(
                f"{table.path} holds a separate model for each value of {' and '.join(map(repr, names))}; keep the "
                "rows of one, and solve each on its own."
            )


def _identify(table: Table, chances: Array) -> Entries:
    """Labels that differ only in case or spacing are the same, unless each has probabilities of its own."""
    states, actions = pd.concat([table.labels("from"), table.labels("to")]), table.labels("action")

    def read(state_key: Callable[[str], object], action_key: Callable[[str], object]) -> Entries:
        (codes, state_labels), (taken, action_labels) = _number(states, state_key), _number(actions, action_key)
        sizes = len(state_labels), len(action_labels)
        return Entries(codes[: len(taken)], taken, codes[len(taken) :], chances, *sizes, state_labels, action_labels)

    merged = read(spelling_key, spelling_key)
    if (merged.n_states, merged.n_actions) == (states.nunique(), actions.nunique()):
        return merged
    apart = read(str, spelling_key)
    if merged.row_sums().max() > 1 + ROUNDING:
        return next((e for e in (apart, read(spelling_key, str), read(str, str)) if _is_complete(e)), merged)
    reached = np.array(apart.state_labels)[np.unique(apart.successors)]
    if _is_complete(apart) and (twice := pd.Series(reached).map(spelling_key).duplicated(keep=False)).any():
        first = str(reached[twice.argmax()])
        other = next(str(x) for x in reached if x != first and spelling_key(x) == spelling_key(first))
        raise PolicySearchError(
            f"In {table.path}, {first!r} and {other!r} may be one state or two; spell them alike, or more differently."
        )
    return merged


def _is_complete(entries: Entries) -> bool:
    sums = entries.row_sums().reshape(entries.n_states, -1)
    return bool(((sums == 0) | (np.abs(sums - 1) <= ROUNDING)).all() and sums.any(axis=1).all())


def spelling_key(label: str) -> object:
    number = as_numbers([label.replace(",", ".").replace("\u2212", "-")])
    return match_key(label).rstrip(".") if number is None else float(number[0])


def _number(cells: pd.Series, key: Callable[[str], object]) -> tuple[Array, Labels]:
    """Each cell's index, and the labels: numbers in order of size, and names in order of appearance."""
    codes, spellings = pd.factorize(cells)
    spellings = spellings.tolist()
    same, keys = pd.factorize(np.array([key(spelling) for spelling in spellings], dtype=object))
    commonest = pd.Series(np.bincount(codes)).groupby(same).idxmax().to_numpy()
    sizes = [spelling_key(spellings[i]) for i in commonest]
    order = (
        np.argsort(np.array(sizes), kind="stable") if all(isinstance(s, float) for s in sizes) else np.arange(len(keys))
    )
    return np.argsort(order).astype(np.int32)[same][codes], tuple(spellings[i] for i in commonest[order])


def read_reward_rows(grid: Table, transitions: Entries | None) -> RewardTable | Entries:
    """Rewards by state, by state and action, or by transition, where any that are left out are 0."""
    found = columns_in(grid, some(*KEYS, *PAID))
    whole = with_header(grid, some(*sorted(found | ({"action"} if "to" in found else set()))))
    keys, paid = [key for key in KEYS if key in found], [column for column in PAID if column in found]
    refuse_unknown_flags(whole, keys + paid)
    table = whole.reading(keys, paid, meanings=MEANINGS)
    values = net_rewards(table)
    states = pd.concat([table.labels(key) for key in keys if key != "action"])
    codes, state_labels = look_up(table, states, transitions and transitions.state_labels, "state")
    actions, action_labels = np.zeros(len(values), np.int32), None
    if "action" in found:
        known = transitions and transitions.action_labels
        actions, action_labels = look_up(table, table.labels("action"), known, "action")
    rows = pd.DataFrame({"from": codes[: len(values)], "action": actions, "to": codes[-len(values) :], "value": values})
    rows = rows.set_axis(table.cells.index).drop_duplicates()
    if (again := rows.duplicated(list(KEYS))).any():
        unused = ", ".join(repr(name) for name in whole.cells if name and name not in table.cells)
        cause = f", and rewards cannot depend on {unused}" if unused else ""
        raise table.error(again.idxmax(), f"this has another reward in an earlier row{cause}; keep one of them.")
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
        return _number(cells, spelling_key)
    position = {spelling_key(label): i for i, label in enumerate(known)} | {x: i for i, x in enumerate(known)}
    codes, spellings = pd.factorize(cells)
    found = np.array([position.get(x, position.get(spelling_key(x), -1)) for x in spellings], np.int32)[codes]
    if (found < 0).any():
        line, label = cells.index[found.argmin()], cells.iloc[found.argmin()]
        raise table.error(line, f"the model has no {what} {label!r}. {suggest(label, known[:1000])}")
    return found, tuple(known)
