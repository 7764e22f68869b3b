"""Tables with a row for each transition or reward, under any labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from policysearch.errors import PolicySearchError
from policysearch.formats import numbers
from policysearch.formats.account import COMMENTARY
from policysearch.formats.entries import ROUNDING, Entries
from policysearch.formats.tables import BLANKS, Table, columns_in, with_header
from policysearch.formats.years import ByYear, each_year
from policysearch.numerics.compute import Array
from policysearch.problems.files import meanings
from policysearch.problems.files.columns import (
    COLUMNS,
    ENDINGS,
    MEANINGS,
    REWARD_COLUMNS,
    YEAR_COLUMN,
    aliases_of,
    endings,
    net_rewards,
    refuse_unknown_flags,
)
from policysearch.problems.files.spellings import LabelKey, factorize, look_up, spelling_key
from policysearch.problems.files.year_column import rows_by_year, split_years
from policysearch.problems.tabular.end_state import final_states
from policysearch.problems.tabular.reward_axes import Rewards
from policysearch.problems.tabular.rewards import RewardTable, outcome_rewards

KEYS = ("from", "action", "to")
TRANSITION = (*KEYS, "probability")


def has_transition_rows(grid: Table) -> bool:
    """Whether a grid is a table of transitions, long or wide, and not a matrix.

    A narrow table that lacks one of the four columns counts too, so that the error can name that column.
    """
    found = columns_in(grid, COLUMNS)
    count = len(found & set(TRANSITION))
    return count == 4 or (count == 3 and grid.cells.shape[1] <= 6) or _is_wide(grid, found)


def _is_wide(grid: Table, found: set[str]) -> bool:
    """Whether each row is a state and an action, with a column for each next state."""
    height, width = grid.cells.shape
    return found & set(TRANSITION) == {"from", "action"} and 0 < width - 3 <= height


def has_reward_rows(grid: Table) -> bool:
    """Whether a grid is a table with a row for each reward, and not a matrix."""
    found = columns_in(grid, COLUMNS)
    if "from" not in found or found.isdisjoint(REWARD_COLUMNS):
        return False
    return "action" in found or grid.cells.shape[1] <= 3 + len(columns_in(grid, YEAR_COLUMN))


class TransitionRows(NamedTuple):
    transitions: Entries | ByYear[Entries]
    rewards: Rewards | ByYear[Rewards] | None
    estimated: bool  # whether the table is marked as an estimate


def read_transition_rows(grid: Table, with_rewards: bool) -> TransitionRows:
    """The transitions, and the rewards if they are wanted and the table has them."""
    whole = _long_table(grid)
    reward_columns = []
    if with_rewards:
        reward_columns = [column for column in REWARD_COLUMNS if column in whole.cells]
    elif "reward" in whole.cells:  # problem.rewards takes its place
        whole.account.leave(whole.path, "column 'reward'")
        whole = replace(whole, cells=whole.cells.drop(columns="reward"))
    labels = [*KEYS, *ENDINGS, "estimated"]
    numeric = ["probability", *reward_columns]
    is_yearly = _has_years(whole, KEYS)
    if is_yearly:
        numeric.append("year")
    refuse_unknown_flags(whole, labels + numeric)
    table = whole.reading(labels, numeric, meanings=MEANINGS)

    entries = _read_probabilities(table)
    if _sums_past_one(entries) and not is_yearly:
        _refuse_several_models(entries, table, whole)
    table.account.notes.append("one row per transition")
    ends = endings(table)
    if ends.any():
        entries = entries._replace(ends=ends)
    estimated = "estimated" in table.cells and bool(table.flags("estimated").any())
    transitions = split_years(entries, table) if is_yearly else entries
    if ends.any() and len({final_states(year).tobytes() for year in each_year(transitions)}) > 1:
        raise PolicySearchError(f"In {table.path}, a state has rows in some years only; give it rows in every year.")
    if not reward_columns:
        return TransitionRows(transitions, None, estimated)

    possible = entries.values != 0  # an impossible transition needs no reward
    rewards = np.zeros(len(possible))
    rewards[possible] = net_rewards(table.rows(possible))
    if not isinstance(transitions, ByYear):
        return TransitionRows(entries, outcome_rewards(entries, rewards), estimated)
    years, _ = rows_by_year(table)
    yearly: list[Rewards] = [
        outcome_rewards(part, rewards[rows]) for part, rows in zip(transitions.parts, years, strict=True)
    ]
    return TransitionRows(transitions, ByYear(yearly, transitions.labels), estimated)


def _has_years(table: Table, keys: Sequence[str]) -> bool:
    """Whether a column `year` gives a state rows in several years. Otherwise it only says where each row is from."""
    if "year" not in table.cells:
        return False
    if "probability" not in table.cells:
        return bool(table.cells.groupby(list(keys))["year"].nunique().max() > 1)
    # A year's model gives every state a whole distribution. Years that merely date the rows of one model do not.
    chances = pd.Series(np.nan_to_num(numbers.parse(table.cells["probability"])), table.cells.index)
    columns = [table.cells[name].str.casefold() for name in ("from", "action", "year")]
    sums = chances.groupby(columns).sum()
    if sums.groupby(level=[0, 1]).sum().max() > 1.5:
        return bool(sums.index.get_level_values("year").nunique() > 1)
    years_per_state = sums[sums > 1 - ROUNDING].reset_index().groupby("from")["year"].nunique()
    return bool(years_per_state.min() == table.cells["year"].nunique() > 1)


def _long_table(grid: Table) -> Table:
    """The table with a row for each transition, and the columns from, action, to and probability."""
    optional = aliases_of(*REWARD_COLUMNS, *ENDINGS, "estimated") | YEAR_COLUMN
    if _is_wide(grid, columns_in(grid, COLUMNS)):
        return _melt(with_header(grid, aliases_of("from", "action"), optional))
    return with_header(grid, aliases_of(*TRANSITION), optional)


def _melt(table: Table) -> Table:
    """Turn a column for each next state into a row for each. An empty cell is a probability of 0."""

    def is_next_state(heading: str) -> bool:
        if not heading or heading in COLUMNS | YEAR_COLUMN or heading.startswith("column "):
            return False
        return heading.casefold() not in COMMENTARY or heading in set(table.cells["from"])

    successors = [heading for heading in table.cells if is_next_state(heading)]
    table.use(successors)
    kept = [column for column in table.cells if column not in successors]
    cells = table.cells.melt(kept, var_name="to", value_name="probability", ignore_index=False)
    cells["probability"] = cells["probability"].replace("", "0")
    return replace(table, cells=cells.sort_index(kind="stable"))


def _read_probabilities(table: Table) -> Entries:
    """An entry for each row. A probability may be blank only where that state and action have no other."""
    is_blank = table.cells["probability"].str.casefold().isin(BLANKS).to_numpy()
    probabilities = np.zeros(len(is_blank))
    probabilities[~is_blank] = table.rows(~is_blank).numbers("probability")
    entries = _index_labels(table, probabilities)
    pairs = entries.pairs().astype(np.int64)
    if "year" in table.cells:  # an action may be forbidden in some years only
        pairs += pd.factorize(table.cells["year"])[0] * entries.n_states * entries.n_actions
    is_gap = is_blank & np.isin(pairs, pairs[probabilities > 0])
    if is_gap.any():
        row = table.cells.iloc[is_gap.argmax()]
        fault = f"state {row['from']!r}, action {row['action']!r} has a missing probability; fill it in."
        raise table.error(row.name, fault, "probability")
    return entries


def _index_labels(table: Table, probabilities: Array) -> Entries:
    """The rows as entries. Labels that differ only in case or spacing are one, unless each has its own distribution."""
    states = pd.concat([table.labels("from"), table.labels("to")])
    actions = table.labels("action")
    n_rows = len(actions)

    def index_by(state_key: LabelKey, action_key: LabelKey) -> Entries:
        state_indices, state_labels = factorize(states, state_key)
        action_indices, action_labels = factorize(actions, action_key)
        return Entries(
            states=state_indices[:n_rows],
            actions=action_indices,
            successors=state_indices[n_rows:],
            values=probabilities,
            n_states=len(state_labels),
            n_actions=len(action_labels),
            state_labels=state_labels,
            action_labels=action_labels,
        )

    merged = index_by(state_key=spelling_key, action_key=spelling_key)
    if merged.n_states == states.nunique() and merged.n_actions == actions.nunique():
        return merged
    states_apart = index_by(state_key=str, action_key=spelling_key)

    def in_first_year(entries: Entries) -> Entries:
        return split_years(entries, table).parts[0] if "year" in table.cells else entries

    if _sums_past_one(in_first_year(merged)):
        actions_apart = index_by(state_key=spelling_key, action_key=str)
        both_apart = index_by(state_key=str, action_key=str)
        for entries in (states_apart, actions_apart, both_apart):
            if _is_complete(in_first_year(entries)):
                return entries
    elif _is_complete(in_first_year(states_apart)):
        _refuse_ambiguous_states(table, states_apart)
    return merged


def _refuse_ambiguous_states(table: Table, states_apart: Entries) -> None:
    """Refuse two spellings that are both reached, in a table that is a model whether they are merged or not."""
    reached = np.array(states_apart.state_labels)[np.unique(states_apart.successors)].tolist()
    has_twin = pd.Series(reached).map(spelling_key).duplicated(keep=False)
    if has_twin.any():
        first = reached[has_twin.argmax()]
        other = next(label for label in reached if label != first and spelling_key(label) == spelling_key(first))
        raise PolicySearchError(
            f"In {table.path}, {first!r} and {other!r} may be one state or two; spell them alike, or more differently."
        )


def _refuse_several_models(entries: Entries, table: Table, whole: Table) -> None:
    """Refuse probabilities that sum past 1 if one or two unused columns split them into several models.

    Args:
        table: the columns that were read.
        whole: the table with its unused columns too.
    """
    unused = [name for name in whole.cells if name and name not in table.cells]
    all_cells = whole.cells if len(whole.cells) == len(table.cells) else whole.cells.loc[table.cells.index]
    for names in [*combinations(unused, 1), *combinations(unused, 2)]:
        groups = [entries.pairs(), *(all_cells[name].to_numpy() for name in names)]
        sums = pd.Series(entries.values).groupby(groups).sum()
        if _all_zero_or_one(sums.to_numpy()):
            raise PolicySearchError(
                f"{table.path} holds a separate model for each value of {' and '.join(map(repr, names))}; keep the "
                "rows of one, and solve each on its own."
            )


def _sums_past_one(entries: Entries) -> bool:
    return bool(entries.row_sums().max() > 1 + ROUNDING)


def _all_zero_or_one(sums: Array) -> bool:
    return bool(((sums == 0) | (np.abs(sums - 1) <= ROUNDING)).all())


def _is_complete(entries: Entries) -> bool:
    """Whether every row is a distribution or absent, and every state has an action."""
    sums = entries.row_sums().reshape(entries.n_states, -1)
    return _all_zero_or_one(sums) and bool(sums.any(axis=1).all())


def read_reward_rows(grid: Table, transitions: Entries) -> Rewards | ByYear[Rewards]:
    """Rewards by state, by state and action, or by transition, and perhaps by year too.

    A transition that is left out pays 0. A state or pair that is left out is NaN, which is refused if it is allowed.
    """
    found = columns_in(grid, aliases_of(*KEYS, *REWARD_COLUMNS))
    required = found | {"action"} if "to" in found else found
    whole = with_header(grid, aliases_of(*sorted(required)), YEAR_COLUMN)
    keys = [key for key in KEYS if key in found]
    reward_columns = [column for column in REWARD_COLUMNS if column in found]
    refuse_unknown_flags(whole, keys + reward_columns)
    if not _has_years(whole, keys):
        # A transition that is left out pays 0, so there a year could mean that a reward is paid only then.
        suspect = MEANINGS | {meanings.YEAR: "year"} if "to" in keys else MEANINGS
        table = whole.reading(keys, reward_columns, meanings=suspect)
        return _read_rewards(table, whole, transitions)
    table = whole.reading(keys, [*reward_columns, "year"], meanings=MEANINGS)
    years, labels = rows_by_year(table)
    return ByYear([_read_rewards(table.rows(table.cells.index[rows]), whole, transitions) for rows in years], labels)


def _read_rewards(table: Table, whole: Table, transitions: Entries) -> Rewards:
    """The rewards of one year. `whole` is the table with its unused columns too."""
    keys = [key for key in KEYS if key in table.cells]
    values = net_rewards(table)
    n_rows = len(values)

    states = pd.concat([table.labels(key) for key in keys if key != "action"])
    state_indices, state_labels = look_up(table, states, transitions.state_labels, "state")
    action_indices = np.zeros(n_rows, np.int32)
    action_labels = None
    if "action" in keys:
        action_indices, action_labels = look_up(table, table.labels("action"), transitions.action_labels, "action")
    # With no column "to", the last indices are those of "from" again.
    columns = {"from": state_indices[:n_rows], "action": action_indices, "to": state_indices[-n_rows:], "value": values}
    rows = pd.DataFrame(columns).set_axis(table.cells.index).drop_duplicates()
    _refuse_conflicts(rows, table, whole)

    rewards = Entries(
        states=rows["from"].to_numpy(),
        actions=rows["action"].to_numpy(),
        successors=rows["to"].to_numpy(),
        values=rows["value"].to_numpy(),
        n_states=len(state_labels),
        n_actions=len(action_labels) if action_labels else 1,
        state_labels=state_labels,
        action_labels=action_labels,
    )
    if "to" in keys:
        return rewards
    by_pair = np.full((rewards.n_states, rewards.n_actions), np.nan)
    by_pair[rewards.states, rewards.actions] = rewards.values
    return RewardTable(by_pair, state_labels, action_labels)


def _refuse_conflicts(rows: pd.DataFrame, table: Table, whole: Table) -> None:
    """Refuse two different rewards for the same thing, and name the unused columns that may tell them apart."""
    is_repeat = rows.duplicated(list(KEYS))
    if is_repeat.any():
        unused = ", ".join(repr(name) for name in whole.cells if name and name not in table.cells)
        cause = f", and rewards cannot depend on {unused}" if unused else ""
        raise table.error(is_repeat.idxmax(), f"this has another reward in an earlier row{cause}; keep one of them.")
