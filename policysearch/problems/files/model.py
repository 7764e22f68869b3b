"""`problem=file`: a known MDP from the user's own files. See docs/own-models.md."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from policysearch.core.errors import PolicySearchError
from policysearch.core.objective import Objective
from policysearch.problems.arrays import from_arrays
from policysearch.problems.files import rows
from policysearch.problems.files.grids import read_matrix, read_states
from policysearch.problems.files.sources import Source, distinguishing_parts, matching_files, split_setting
from policysearch.problems.files.tables import Table
from policysearch.problems.labels import is_count, match
from policysearch.problems.layouts import Entries, RawArray, choose_layout, is_matrix_list
from policysearch.problems.rewards import RewardTable, read_rewards
from policysearch.problems.states import Start
from policysearch.problems.tabular import TabularProblem

File: TypeAlias = str | Path
Files: TypeAlias = File | Sequence[File] | Mapping[str, File]  # several: one for each action

_SHORT_NAMES = ("p", "t", "tr", "pr", "trans")
TRANSITIONS = (*_SHORT_NAMES, "transition", "transitions", "transitionprob", "transitionmatrix", "matrix")
COSTS = ("cost", "costs")
REWARDS = ("r", "rew", "reward", "rewards", "rewardmatrix", "u", "utility", *COSTS)
STATES, ACTIONS = ("states", "statenames", "statevariables"), ("actions", "actionnames")


def from_files(
    transitions: Files,
    rewards: Files | None = None,
    *,
    discount: float,
    horizon: int | None = None,
    terminal_rewards: File | Sequence[float] | None = None,
    states: File | Sequence[Any] | None = None,
    actions: Sequence[str] | None = None,
    start: Start = None,
    layout: str | None = None,
    name: str | None = None,
) -> TabularProblem:
    """The settings are those of `from_arrays`. A file with several variables or sheets may be `file:NAME`."""
    objective, reader = Objective(discount, horizon), _Reader()
    entries, stored, own_rewards = reader.transitions(transitions, layout, with_rewards=rewards is None)
    paid = read_rewards(own_rewards or reader.rewards(rewards, entries), entries, stored)
    actions = reader.stored_list(ACTIONS, entries.n_actions) if actions is None else actions
    _check_action_order(transitions, entries, paid, actions)
    if isinstance(terminal_rewards, str | Path):
        terminal_rewards = reader.by_state(terminal_rewards, entries)
    reader.notes[:0] = [f"layout {stored[1]}"] if stored else []
    del stored, own_rewards
    table = reader.states(states, entries.n_states)
    reader.note_stored_objective(objective)
    name, notes = name or reader.name, reader.notes
    del reader  # and with it the file's arrays, before the model is built
    problem = from_arrays(
        entries,
        paid,
        discount,
        horizon=horizon,
        terminal_rewards=terminal_rewards,
        states=table,
        actions=actions,
        start=start,
        name=name,
    )
    problem.notes = (*notes, *problem.notes, _naming(problem))
    return problem


class _Reader:
    def __init__(self) -> None:
        self.opened: dict[Path, dict[str, Any]] = {}
        self.notes: list[str] = []
        self.first: Source | None = None  # the transitions' file, where there is just one
        self.name = "model"

    def transitions(
        self, setting: Files, layout: str | None, with_rewards: bool
    ) -> tuple[Entries, tuple[RawArray, str] | None, Entries | None]:
        """The entries, any array that they came from with its layout, and any rewards in their rows."""
        if files := _per_action(setting, "transitions"):
            action, file = next(iter(files.items()))
            self.name = split_setting(file)[0].stem.removesuffix(action).strip("_-. ") or self.name
            raw = self._each_action(files, "transitions", int.__eq__)
        else:
            self.first = source = Source.open(str(setting), self.opened)
            self.name, value = source.path.stem, _pick_transitions(source)
            grid = _as_grid(value, source)
            if grid and rows.has_transition_rows(grid):
                entries, rewards = rows.read_transition_rows(grid, self.notes, with_rewards)
                return entries, None, rewards
            raw = _as_array(value, source, "transitions", _is_blocks)
            saved = source.variables.get("layout")
            layout = layout or (saved if isinstance(saved, str) else None)
        layout = choose_layout(raw, layout)
        return raw.read(layout), (raw, layout), None

    def rewards(self, setting: Files | None, entries: Entries) -> RawArray | RewardTable | Entries:
        states, actions = entries.n_states, entries.n_actions
        if setting is not None and (files := _per_action(setting, "rewards")):
            return self._each_action(files, "rewards", lambda *shape: sorted(shape) in ([1, states], [states, states]))
        if setting is None:
            source = self.first and replace(self.first, chosen=None)
        else:
            source = Source.open(str(setting), self.opened)
        named = source.called(REWARDS, _is_array) if source else []
        if source is None or (setting is None and (not named or len(source.variables) == 1)):
            raise PolicySearchError(
                "No rewards were found with the transitions (a variable or sheet R, or a column reward); add "
                "problem.rewards=FILE, or FILE:NAME for one of its variables."
            )
        arrays = [name for name, value in source.variables.items() if _is_array(value)]
        alone = self.first is None or source.path != self.first.path or len(arrays) == 1
        name = source.pick("rewards", named, arrays if alone else [])
        if (grid := _as_grid(source.variables[name], source)) and rows.has_reward_rows(grid):
            return rows.read_reward_rows(grid, entries, self.notes)
        shapes = [sorted(shape) for shape in ((1, states), (actions, states), (states, states * actions))]
        raw = _as_array(source.variables[name], source, "rewards", lambda *shape: sorted(shape) in shapes)
        if name not in source.called(COSTS):
            return raw
        self.notes.append("costs taken as negative rewards")
        return raw.negated()

    def _each_action(self, files: Mapping[str, File], what: str, fits: Callable[[int, int], bool]) -> RawArray:
        matrices = {}
        for action, file in files.items():
            source = Source.open(file, self.opened)
            arrays = [name for name, value in source.variables.items() if _is_array(value)]
            name = source.pick(what, source.called(REWARDS if what == "rewards" else TRANSITIONS, _is_array), arrays)
            matrices[action] = _as_array(source.variables[name], source, what, fits)
        return RawArray.of(matrices, what)

    def by_state(self, setting: File, entries: Entries) -> Any:
        source = Source.open(setting, self.opened)
        name = source.pick("terminal_rewards", [n for n, value in source.variables.items() if _is_array(value)])
        raw = _as_array(source.variables[name], source, "terminal rewards", lambda *shape: min(shape) == 1)
        order = match(raw.labels[int(np.argmax(raw.shape))], entries.state_labels)
        return raw.dense().ravel() if order is None else raw.dense().ravel()[order]

    def states(self, setting: File | Sequence[Any] | None, count: int) -> Any:
        if isinstance(setting, str | Path):
            source = Source.open(setting, self.opened)
            outer = [name for name in source.variables if name.rpartition(".")[0] not in source.variables]
            return _as_states(source.variables[source.pick("states", source.called(STATES), outer)], count)
        if setting is not None or self.first is None or len(self.first.variables) == 1:
            return setting
        for name in self.first.called(STATES, lambda value: _is_array(value) or isinstance(value, list | dict)):
            table = _as_states(self.first.variables[name], count)
            if len(table) == count or isinstance(self.first.variables[name], Table):
                return table
        return None

    def stored_list(self, aliases: Sequence[str], count: int) -> list[str] | None:
        lists = [self.first.variables[name] for name in self.first.called(aliases)] if self.first else []
        texts = (x for x in lists if isinstance(x, list) and len(x) == count and all(isinstance(y, str) for y in x))
        return next(texts, None)

    def note_stored_objective(self, objective: Objective) -> None:
        if self.first is None:
            return
        for key, used in vars(objective).items():
            for name in self.first.called([key], lambda x: isinstance(x, np.ndarray) and x.size == 1):
                if (stored := self.first.variables[name].item()) != used:
                    self.notes.append(f"the file's {key} of {stored:g} is not used, as problem.{key} sets it")


def _per_action(setting: Files, what: str) -> dict[str, File]:
    """Each action's file, or nothing if there is one file for all."""
    if isinstance(setting, Mapping):
        return {str(action): file for action, file in setting.items()}
    files = matching_files(setting) if isinstance(setting, str | Path) else setting
    if isinstance(setting, str | Path) and not files:
        return {}
    if not isinstance(files, Sequence) or not files or not all(isinstance(file, str | Path) for file in files):
        raise PolicySearchError(f"problem.{what} is {setting!r}; name a file, or one for each action in [brackets].")
    return dict(zip(distinguishing_parts(files), files, strict=True))


def _check_action_order(setting: Files, entries: Entries, rewards: RewardTable | Entries, chosen: Any) -> None:
    """A pattern lists files by the alphabet, which need not be the order of unlabelled rewards."""
    names = entries.action_labels
    if not (isinstance(setting, str | Path) and "*" in str(setting)) or not names or all(n[0].isdigit() for n in names):
        return
    ordered = chosen is not None and match(tuple(map(str, chosen)), names) is not None
    by_action = isinstance(rewards, Entries) or rewards.values.shape[1] > 1
    if by_action and not ordered and match(rewards.action_labels, names) is None:
        raise PolicySearchError(
            f"The rewards do not name the actions of {setting}; give their order, as in "
            f"problem.actions=[{','.join(names)}]."
        )


def _pick_transitions(source: Source) -> Any:
    variables = source.variables
    shaped = [name for name, value in variables.items() if _has_three_axes(value)]
    shaped = [name for name in shaped if not any(r == name or r.startswith(f"{name}.") for r in source.called(REWARDS))]
    tables = [n for n, v in variables.items() if (grid := _as_grid(v, source)) and rows.has_transition_rows(grid)]
    arrays = [name for name, value in variables.items() if _is_array(value)]
    rest = [name for name in arrays if len(arrays) == 1 or name not in source.called((*REWARDS, *STATES))]
    named = source.called(TRANSITIONS, lambda value: _has_three_axes(value) or _is_matrix(value))
    if not (source.chosen or named or tables) and len(rest) > 1 and all(isinstance(variables[n], Table) for n in rest):
        return {name: variables[name] for name in rest}  # a sheet for each action
    return variables[source.pick("transitions", named, shaped, tables, rest)]


def _is_array(value: Any) -> bool:
    """Whether it is more than a single number or text."""
    if isinstance(value, dict | list):
        parts = list(value.values()) if isinstance(value, dict) else value
        return bool(parts) and all(map(_is_array, parts)) and len({getattr(x, "shape", None) for x in parts}) == 1
    return isinstance(value, Table) or math.prod(getattr(value, "shape", ())) > 1


def _is_matrix(value: Any) -> bool:
    shape = getattr(value, "shape", ())
    return isinstance(value, Table | pd.DataFrame) or (len(shape) == 2 and min(shape) > 1 and _is_blocks(*shape))


def _is_blocks(height: int, width: int) -> bool:
    return min(height, width) > 0 and max(height, width) % min(height, width) == 0


def _has_three_axes(value: Any) -> bool:
    parts = list(value.values()) if isinstance(value, dict) else value
    if is_matrix_list(parts):
        return all(part.shape[0] == part.shape[1] for part in parts)
    return len(getattr(value, "shape", ())) == 3


def _as_grid(value: Any, source: Source) -> Table | None:
    if isinstance(value, pd.DataFrame):
        return Table.of(value, source.path)
    return value if isinstance(value, Table) else None


def _as_array(value: Any, source: Source, what: str, fits: Callable[[int, int], bool]) -> RawArray:
    if isinstance(value, dict):
        value = {name: _as_array(part, source, what, int.__eq__) for name, part in value.items()}
    elif isinstance(value, list) and value and all(len(getattr(part, "shape", ())) == 1 for part in value):
        value = [np.asarray(part)[:, None] for part in value]  # a vector for each action
    elif isinstance(value, Table):
        value = read_matrix(value, fits)
    elif isinstance(value, pd.DataFrame) and not pd.api.types.is_numeric_dtype(value.iloc[:, 0]):
        value = value.set_index(value.columns[0])
    return replace(RawArray.of(value, what), three_axis_layouts=source.layouts)


def _as_states(value: Any, count: int) -> Any:
    if isinstance(value, Table):
        return read_states(value, count)
    if isinstance(value, dict):
        columns = {name: pd.Series(np.ravel(column)) for name, column in value.items()}
        names = value.get("variable_names")  # a MATLAB field cannot have every name
        if names is not None:
            del columns["variable_names"]
            columns = dict(zip(np.ravel(names).tolist(), columns.values(), strict=False))
        return pd.DataFrame(columns)
    if isinstance(value, pd.DataFrame | list):
        return value
    array = np.atleast_1d(np.squeeze(value))
    return array if array.ndim == 1 else pd.DataFrame(array.reshape(len(array), -1)).add_prefix("x")


def _naming(problem: TabularProblem) -> str:
    def listed(labels: Sequence[str] | None) -> str:
        if labels is None or (labels[0] == "0" and is_count(labels, "")):
            return "numbered from 0"
        return ", ".join(labels[:6]) + ", ..." * (len(labels) > 6)

    return f"states {listed(problem.labels)}; actions {listed(problem.actions.names)}"
