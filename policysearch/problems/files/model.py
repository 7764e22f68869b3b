"""`problem=file`: a known MDP from the user's own files. See docs/own-models.md."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from policysearch.core.objective import Objective
from policysearch.errors import PolicySearchError, check_count
from policysearch.formats.account import Account
from policysearch.formats.labels import column_key, is_count, match
from policysearch.formats.layouts import Entries, RawArray, choose_layout, is_matrix_list
from policysearch.formats.sources import Source, distinguishing_parts, matching_files, split_setting
from policysearch.formats.tables import Table
from policysearch.problems.files import rows, stored
from policysearch.problems.files.grids import read_matrix, read_states
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.rewards import RewardTable, read_rewards
from policysearch.problems.tabular.states import ByState, Start

File: TypeAlias = str | Path
Files: TypeAlias = File | Sequence[File] | Mapping[str, File]  # several: one for each action

_SHORT_NAMES = ("p", "t", "tr", "pr", "trans")
TRANSITIONS = (*_SHORT_NAMES, "transition", "transitions", "transitionprob", "transitionmatrix", "matrix")
COSTS = ("cost", "costs")
REWARDS = ("r", "rew", "reward", "rewards", "rewardmatrix", "u", "utility", *COSTS)
STATES, ACTIONS = ("states", "statenames", "statevariables"), ("actions", "actionnames")
NOTES = ("notes", "readme", "about", "info", "metadata")  # sheets that are no action
STORED = "stored"  # the horizon that the file has, if any


def from_files(
    transitions: Files,
    rewards: Files | None = None,
    *,
    discount: float,
    horizon: int | str | None = STORED,
    terminal_rewards: File | Sequence[float] | None = None,
    states: File | Sequence[Any] | None = None,
    actions: Sequence[str] | None = None,
    start: Start = None,
    layout: str | None = None,
    idle_action: str | None = None,
    action_amounts: Sequence[float] | None = None,
    ignore: Sequence[str] | None = None,
    name: str | None = None,
) -> TabularProblem:
    """The settings are those of `from_arrays`. A file with several variables or sheets may be `file:NAME`.

    A setting that is left out is taken from the transitions' file, where that stores it.

    Args:
        ignore: columns, sheets and variables that are no part of the model.
    """
    Objective.of(discount, None if horizon == STORED else horizon)  # type: ignore[arg-type]
    settings = {"start": start, "terminal_rewards": terminal_rewards, "rewards": rewards}
    given = {key for key, value in settings.items() if value is not None} | (
        {"horizon"} if horizon != STORED else set()
    )
    reader = _Reader(Account(ignore, "problem.ignore"))
    entries, array, own_rewards = reader.transitions(transitions, layout, with_rewards=rewards is None)
    paid = read_rewards(own_rewards or reader.rewards(rewards, entries), entries, array)
    actions = reader.action_names(entries.n_actions) if actions is None else actions
    _check_action_order(transitions, entries, paid, actions)
    reader.account.notes[:0] = [f"layout {array[1]}"] if array else []
    del array, own_rewards
    arguments = {
        "states": reader.states(states, entries),
        "start": reader.start(start),
        "terminal_rewards": reader.terminal_rewards(terminal_rewards),
        "horizon": reader.horizon() if horizon == STORED else horizon,
        "idle_action": stored.single(reader.stored("idle_action")) if idle_action is None else idle_action,
        "action_amounts": reader.stored("action_amounts") if action_amounts is None else action_amounts,
        "estimated": reader.estimated or bool(stored.single(reader.stored("estimated"))),
        "name": name or reader.name,
    }
    reader.note_discount(discount)
    notes = reader.close(entries, given)
    del reader  # and with it the file's arrays, before the model is built
    problem = from_arrays(entries, paid, discount, actions=actions, **arguments)
    problem.notes = (*problem.notes, _naming(problem), *notes)
    return problem


class _Reader:
    """Finds each part of a model in the files that the settings name."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.opened: dict[Path, Source] = {}
        self.first: Source | None = None  # the transitions' file, where there is just one
        self.name = "model"
        self.estimated = False

    def open(self, setting: File) -> Source:
        return Source.open(setting, self.account, self.opened)

    def close(self, entries: Entries, given: set[str]) -> tuple[str, ...]:
        for source in self.opened.values():
            stored.leave_unused(source, {entries.n_states, entries.n_states * entries.n_actions}, given)
        return self.account.close()

    def transitions(
        self, setting: Files, layout: str | None, with_rewards: bool
    ) -> tuple[Entries, tuple[RawArray, str] | None, Entries | None]:
        """The entries, any array that they came from with its layout, and any rewards in their rows."""
        if files := _per_action(setting, "transitions"):
            action, file = next(iter(files.items()))
            self.name = split_setting(file)[0].stem.removesuffix(action).strip("_-. ") or self.name
            raw = self._each_action(files, "transitions", int.__eq__)
        else:
            source = self.open(str(setting))
            self.first, self.name = replace(source, chosen=None), source.path.stem
            names = _pick_transitions(source)
            sheets = {name: source.take(name) for name in names}
            if len(names) == 1 and (grid := source.grid(names[0])) and rows.has_transition_rows(grid):
                entries, rewards, self.estimated = rows.read_transition_rows(grid, with_rewards)
                return entries, None, rewards
            raw = _as_array(sheets if len(names) > 1 else sheets[names[0]], source, "transitions", _is_blocks)
            layout = layout or stored.single(self.stored("layout"))
        layout = choose_layout(raw, layout)
        return raw.read(layout), (raw, layout), None

    def rewards(self, setting: Files | None, entries: Entries) -> RawArray | RewardTable | Entries:
        states, actions = entries.n_states, entries.n_actions
        if setting is not None and (files := _per_action(setting, "rewards")):
            return self._each_action(files, "rewards", lambda *shape: sorted(shape) in ([1, states], [states, states]))
        source = self.first if setting is None else self.open(str(setting))
        named = source.called(REWARDS, _is_array) if source else []
        if source is None or (setting is None and (not named or len(source.variables) == 1)):
            raise PolicySearchError(
                "No rewards were found with the transitions (a variable or sheet R, or a column reward); add "
                "problem.rewards=FILE, or FILE:NAME for one of its variables."
            )
        arrays = [name for name, value in source.variables.items() if _is_array(value)]
        alone = self.first is None or source.path != self.first.path or len(arrays) == 1
        name = source.pick("rewards", named, arrays if alone else [])
        value = source.take(name)
        if (grid := source.grid(name)) and rows.has_reward_rows(grid):
            return rows.read_reward_rows(grid, entries)
        shapes = [sorted(shape) for shape in ((1, states), (actions, states), (states, states * actions))]
        return self._signed(_as_array(value, source, "rewards", lambda *shape: sorted(shape) in shapes), source, name)

    def _signed(self, raw: RawArray, source: Source, name: str) -> RawArray:
        if name not in source.called(COSTS):
            return raw
        self.account.notes.append("costs taken as negative rewards")
        return raw.negated()

    def _each_action(self, files: Mapping[str, File], what: str, fits: Callable[[int, int], bool]) -> RawArray:
        matrices = {}
        for action, file in files.items():
            source = self.open(file)
            arrays = [name for name, value in source.variables.items() if _is_array(value)]
            name = source.pick(what, source.called(REWARDS if what == "rewards" else TRANSITIONS, _is_array), arrays)
            matrices[action] = self._signed(_as_array(source.take(name), source, what, fits), source, name)
        return RawArray.of(matrices, what)

    def _beside(self, aliases: Sequence[str], suits: Callable[[Any], bool] = lambda x: x is not None) -> list[str]:
        """The unused variables with these names that lie beside the transitions, or in a struct around them."""
        return [name for name in self.first.called(aliases, suits) if name in self.first.unused()] if self.first else []

    def stored(self, setting: str) -> Any:
        """What the transitions' file has for a setting, or None."""
        if not self.first or not (names := self._beside(stored.SETTINGS[setting])):
            return None
        if len(names) > 1:
            raise PolicySearchError(
                f"{self.first.path} has both {names[0]!r} and {names[1]!r}; add the one that is no part of the model "
                "to problem.ignore."
            )
        if setting in stored.LOOKALIKES:
            self.account.notes.append(f"{setting.replace('_', ' ')} as the file's {names[0]!r} has it")
        return self.first.take(names[0])

    def _named(self, setting: File, what: str) -> Any:
        source = self.open(setting)
        return source.take(source.pick(what, source.called(stored.SETTINGS[what]), source.unused()))

    def start(self, setting: Start) -> Start:
        if setting is not None or (value := self.stored("start")) is None:
            return setting
        return stored.as_start(value, f"The start in {self.first and self.first.path}")

    def terminal_rewards(self, setting: File | Sequence[float] | None) -> ByState | Sequence[float] | None:
        if isinstance(setting, str | Path):
            return stored.by_state(self._named(setting, "terminal_rewards"), "terminal rewards")
        if setting is not None or (value := self.stored("terminal_rewards")) is None:
            return setting
        return stored.by_state(value, "terminal rewards")

    def horizon(self) -> Any:
        if (value := self.stored("horizon")) is None or stored.single(value) == math.inf:
            return None
        return check_count(
            f"The horizon in {self.first and self.first.path}, which problem.horizon replaces,", stored.single(value)
        )

    def note_discount(self, discount: float) -> None:
        if (own := stored.single(self.stored("discount"))) not in (None, discount):
            self.account.notes.append(f"the file's discount of {own} is not used, as problem.discount sets it")

    def states(self, setting: File | Sequence[Any] | None, entries: Entries) -> Any:
        if isinstance(setting, str | Path):
            source = self.open(setting)
            outer = [name for name in source.variables if not source.parent(name)]
            return _as_states(source.take(source.pick("states", source.called(STATES), outer)), entries)
        if setting is not None or self.first is None:
            return setting
        for name in self._beside(STATES, lambda value: _is_array(value) or isinstance(value, list | dict)):
            table = _as_states(self.first.variables[name], entries)
            if len(table) == entries.n_states or self.first.kind(name) == "sheet":
                self.first.take(name)
                return table
        return None

    def action_names(self, count: int) -> list[str] | None:
        def names_each(value: Any) -> bool:
            return isinstance(value, list) and len(value) == count and all(isinstance(name, str) for name in value)

        names = self._beside(ACTIONS, names_each)
        return self.first.take(names[0]) if self.first and names else None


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


def _pick_transitions(source: Source) -> list[str]:
    """The one variable that holds them, or a sheet for each action."""
    variables = source.variables
    shaped = [name for name, value in variables.items() if _has_three_axes(value)]
    shaped = [name for name in shaped if not any(r == name or r.startswith(f"{name}.") for r in source.called(REWARDS))]
    tables = [name for name in variables if (grid := source.grid(name)) and rows.has_transition_rows(grid)]
    arrays = [name for name, value in variables.items() if _is_array(value)]
    others = {*REWARDS, *STATES, *ACTIONS, *NOTES, *(name for names in stored.SETTINGS.values() for name in names)}
    rest = [name for name in arrays if len(arrays) == 1 or column_key(source.own_name(name)) not in others]
    named = source.called(TRANSITIONS, lambda value: _has_three_axes(value) or _is_matrix(value))
    if not (source.chosen or named or tables) and len(rest) > 1 and all(isinstance(variables[n], Table) for n in rest):
        return rest
    return [source.pick("transitions", named, shaped, tables, rest)]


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


def _as_states(value: Any, entries: Entries) -> Any:
    if isinstance(value, Table):
        return read_states(value, entries.n_states, entries.state_labels)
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

    names = [variable.name for variable in problem.variables]
    variables = "" if names == ["state"] else f", with the variables {listed(names)}"
    return f"states {listed(problem.labels)}{variables}; actions {listed(problem.actions.names)}"
