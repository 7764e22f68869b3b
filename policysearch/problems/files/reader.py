"""Finding each part of a model in the files that the settings name."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from policysearch.errors import PolicySearchError, check_count
from policysearch.formats.account import Account
from policysearch.formats.entries import Entries
from policysearch.formats.layouts import Storage
from policysearch.formats.raw_array import RawArray, is_block_shape
from policysearch.formats.sources import Source, Struct, distinguishing_parts, matching_files, split_setting
from policysearch.formats.tables import Table
from policysearch.formats.years import ByYear, each_year
from policysearch.problems.files import contents, mdpsolve, r_models, rows, stored, wildcards
from policysearch.problems.files.grids import ShapeTest
from policysearch.problems.tabular.arrays import read_any_transitions
from policysearch.problems.tabular.reward_axes import Rewards
from policysearch.problems.tabular.states import ByState, Start

File: TypeAlias = str | Path
Files: TypeAlias = File | Sequence[File] | Mapping[str, File]  # several: one for each action


class Transitions(NamedTuple):
    entries: Entries | ByYear[Entries]
    storage: Storage | None = None  # if they came from an array
    rewards: Rewards | ByYear[Rewards] | None = None  # if they were read together with the transitions


class ModelReader:
    """Has a method for each part of a model, which takes the user's setting for it.

    Call `transitions` first, since a part that has no setting is looked for in the transitions' file. Call `close`
    last, to account for all that was not used.
    """

    def __init__(self, account: Account) -> None:
        self.account = account
        self.name = "model"  # after the transitions' file, once that is read
        self._opened: dict[Path, Source] = {}
        self._main: Source | None = None  # the transitions' file, where there is just one
        self._rows_are_estimated = False
        self._struct: Struct | None = None  # what holds the transitions in that file
        self._mdpsolve: mdpsolve.Model | None = None

    def transitions(self, setting: Files, layout: str | None, rewards: Files | None) -> Transitions:
        """The transitions, and in some forms the rewards too. `rewards` is the user's setting for those."""
        files = _files_by_action(setting, "transitions")
        if files:
            action, file = next(iter(files.items()))
            path, _ = split_setting(file)
            self.name = path.stem.removesuffix(action).strip("_-. ") or self.name
            raw = self._stack_actions(files, "transitions", contents.TRANSITIONS, contents.is_square)
            return Transitions(*read_any_transitions(raw, layout))

        source = self._open(str(setting))
        self._main = replace(source, chosen=None)
        self.name = source.path.stem
        if struct := mdpsolve.find(source, layout):
            self._struct = struct
            return self._read_mdpsolve(struct, layout, rewards)
        if struct := r_models.find(source):
            self._struct = struct
            return Transitions(*r_models.read(struct, layout, with_rewards=rewards is None))

        names = contents.pick_transitions(source)
        self._struct = Struct(source, source.parent(names[0]))
        if len(names) > 1:
            value = {name: source.take(name) for name in names}
        else:
            value = source.take(names[0])
            grid = source.grid(names[0])
            if grid is not None and wildcards.has_wildcard_transitions(grid):
                return Transitions(wildcards.read_transitions(grid, states=None, actions=None))
            if grid is not None and rows.has_transition_rows(grid):
                table = rows.read_transition_rows(grid, with_rewards=rewards is None)
                self._rows_are_estimated = table.estimated
                return Transitions(table.transitions, rewards=table.rewards)
        raw = contents.as_array(value, source, "transitions", is_block_shape)
        layout = layout or stored.single(self._stored("layout"))
        return Transitions(*read_any_transitions(raw, layout, *self._pair_indices(rewards)))

    def rewards(
        self, setting: Files | None, transitions: Entries | ByYear[Entries]
    ) -> RawArray | Rewards | ByYear[Rewards]:
        """The rewards, in any form that `read_any_rewards` takes."""
        years = each_year(transitions)
        n_states = years[0].n_states
        n_actions = years[0].n_actions
        files = {} if setting is None else _files_by_action(setting, "rewards")
        if files:
            fits = _any_of_shapes((1, n_states), (n_states, n_states))
            return self._stack_actions(files, "rewards", contents.REWARDS, fits)

        source, name = self._find_rewards(setting)
        source.take(name)
        grid = source.grid(name)
        if grid is not None and wildcards.has_columns(grid, "value"):
            parts = wildcards.read_rewards(grid, years)
            return parts[0] if len(parts) == 1 else ByYear(parts)
        if grid is not None and rows.has_reward_rows(grid):
            return rows.read_reward_rows(grid, years[0])
        fits = _any_of_shapes((1, n_states), (n_actions, n_states), (n_states, n_states * n_actions))
        return self._take_array(source, name, "rewards", fits)

    def states(self, setting: File | Sequence[Any] | None, transitions: Entries) -> Any:
        """The states' labels or table, or None."""
        if isinstance(setting, str | Path):
            source = self._open(setting)
            top_level = [name for name in source.variables if not source.parent(name)]
            name = source.pick("states", source.called(contents.STATES), top_level)
            return contents.as_states(source.take(name), transitions)
        if setting is not None or self._main is None:
            return setting
        if self._mdpsolve is not None and self._mdpsolve.states is not None:
            return self._mdpsolve.states

        def could_be_states(value: Any) -> bool:
            return contents.is_array(value) or isinstance(value, list | dict)

        for name in self._unused_in_main(contents.STATES, could_be_states):
            table = contents.as_states(self._main.variables[name], transitions)
            if len(table) == transitions.n_states or self._main.kind(name) == "sheet":
                self._main.take(name)
                return table
        return None

    def actions(self, setting: Sequence[str] | None, count: int) -> Sequence[str] | None:
        """The names of the `count` actions, or None."""
        if setting is not None or self._main is None:
            return setting

        def names_each_action(value: Any) -> bool:
            return isinstance(value, list) and len(value) == count and all(isinstance(name, str) for name in value)

        names = self._unused_in_main(contents.ACTIONS, names_each_action)
        return self._main.take(names[0]) if names else None

    def start(self, setting: Start) -> Start:
        if setting is not None or self._main is None:
            return setting
        value = self._stored("start")
        return None if value is None else stored.as_start(value, origin=f"The start in {self._main.path}")

    def terminal_rewards(self, setting: File | Sequence[float] | None) -> ByState | Sequence[float] | None:
        if isinstance(setting, str | Path):
            source = self._open(setting)
            named = source.called(stored.SETTINGS["terminal_rewards"])
            name = source.pick("terminal_rewards", named, source.unused())
            return stored.by_state(source.take(name), "terminal rewards")
        if setting is not None:
            return setting
        value = self._stored("terminal_rewards")
        return None if value is None else stored.by_state(value, "terminal rewards")

    def stored_horizon(self) -> int | None:
        """The horizon in the transitions' file, or None if it has none or an infinite one."""
        if self._mdpsolve is not None:
            return self._mdpsolve.horizon
        value = self._stored("horizon")
        if self._main is None or value is None:
            return None
        horizon = stored.single(value)
        if horizon == math.inf:
            return None
        return check_count(f"The horizon in {self._main.path}, which problem.horizon replaces,", horizon)

    def idle_action(self, setting: str | None) -> Any:
        return stored.single(self._stored("idle_action")) if setting is None else setting

    def action_amounts(self, setting: Sequence[float] | None) -> Any:
        return self._stored("action_amounts") if setting is None else setting

    def is_estimated(self) -> bool:
        """Whether the file marks the model as an estimate."""
        return self._rows_are_estimated or bool(stored.single(self._stored("estimated")))

    def note_discount(self, discount: float) -> None:
        """Tell the user if the file stores a discount other than this one."""
        own = self._mdpsolve.discount if self._mdpsolve else stored.single(self._stored("discount"))
        if own not in (None, discount):
            self.account.notes.append(f"the file's discount of {own} is not used, as problem.discount sets it")

    def close(self, transitions: Entries, given: set[str]) -> tuple[str, ...]:
        """Name or refuse each variable that was not used, and return all notes.

        Args:
            given: the settings that the user gave, which take the place of what the file stores.
        """
        sizes = {transitions.n_states, transitions.n_states * transitions.n_actions}
        for source in self._opened.values():
            stored.leave_unused(source, sizes, given)
        return self.account.close()

    def _open(self, setting: File) -> Source:
        return Source.open(setting, self.account, self._opened)

    def _pair_indices(self, rewards: Files | None) -> list[Any]:
        """QuantEcon's s_indices and a_indices, each None if absent.

        They may be with the rewards, since SciPy saves a sparse matrix in a file of its own.
        """
        settings = ("s_indices", "a_indices")
        indices = [self._stored(setting) for setting in settings]
        if isinstance(rewards, str | Path) and not matching_files(rewards) and all(part is None for part in indices):
            source = self._open(rewards)
            names = [source.called(stored.SETTINGS[setting]) for setting in settings]
            indices = [source.take(found[0]) if found else None for found in names]
        return [stored.by_state(part, "indices").values if isinstance(part, Table) else part for part in indices]

    def _read_mdpsolve(self, struct: Struct, layout: str | None, rewards: Files | None) -> Transitions:
        field = "R" if "R" in struct else "reward"
        if rewards is None and field in struct:
            value = struct.take(field)
        else:
            source, name = self._find_rewards(rewards)
            value = source.take(name)
            if not isinstance(value, list):
                value = self._take_array(source, name, "rewards", fits=lambda height, width: True)
        self._mdpsolve = mdpsolve.read(struct, value, layout)
        return Transitions(self._mdpsolve.transitions, rewards=self._mdpsolve.rewards)

    def _find_rewards(self, setting: Files | None) -> tuple[Source, str]:
        """The file and the variable that hold the rewards of all actions."""
        source = self._main_with_rewards() if setting is None else self._open(str(setting))
        named = source.called(contents.REWARDS, contents.is_array)
        arrays = source.where(contents.is_array)
        beside = []
        if self._struct is not None and source.path == self._struct.source.path:
            beside = [name for name in named if source.parent(name) == self._struct.name]
            if len(arrays) > 1:
                arrays = []  # in the transitions' file, only its name shows that an array is the rewards
        return source, source.pick("rewards", beside, named, arrays)

    def _main_with_rewards(self) -> Source:
        source = self._main
        if source is None or len(source.variables) == 1 or not source.called(contents.REWARDS, contents.is_array):
            raise PolicySearchError(
                "No rewards were found with the transitions (a variable or sheet R, or a column reward); add "
                "problem.rewards=FILE, or FILE:NAME for one of its variables."
            )
        return source

    def _take_array(self, source: Source, name: str, what: str, fits: ShapeTest) -> RawArray:
        """A variable as an array, negated if it is called a cost."""
        raw = contents.as_array(source.take(name), source, what, fits)
        if name not in source.called(contents.COSTS):
            return raw
        self.account.notes.append("costs taken as negative rewards")
        return raw.negated()

    def _stack_actions(self, files: Mapping[str, File], what: str, aliases: Sequence[str], fits: ShapeTest) -> RawArray:
        """One array from a file for each action. In each, a variable that goes by one of `aliases` comes first."""
        matrices = {}
        for action, file in files.items():
            source = self._open(file)
            name = source.pick(what, source.called(aliases, contents.is_array), source.where(contents.is_array))
            matrices[action] = self._take_array(source, name, what, fits)
        return RawArray.of(matrices, what)

    def _unused_in_main(self, aliases: Sequence[str], suits: Callable[[Any], bool]) -> list[str]:
        """The unused variables with these names that lie beside the transitions, or in a struct around them."""
        if self._main is None:
            return []
        return [name for name in self._main.called(aliases, suits) if name in self._main.unused()]

    def _stored(self, setting: str) -> Any:
        """Take what the transitions' file has for one of `stored.SETTINGS`, or return None."""
        names = self._unused_in_main(stored.SETTINGS[setting], lambda value: value is not None)
        if self._main is None or not names:
            return None
        if len(names) > 1:
            raise PolicySearchError(
                f"{self._main.path} has both {names[0]!r} and {names[1]!r}; add the one that is no part of the model "
                "to problem.ignore."
            )
        if setting in stored.LOOKALIKES:
            self.account.notes.append(f"{setting.replace('_', ' ')} as the file's {names[0]!r} has it")
        return self._main.take(names[0])


def _files_by_action(setting: Files, what: str) -> dict[str, File]:
    """Each action's file, from a mapping, a list or a pattern. It is empty if there is one file for all actions."""
    if isinstance(setting, Mapping):
        return {str(action): file for action, file in setting.items()}
    files: Sequence[File]
    if isinstance(setting, str | Path):
        files = matching_files(setting)
        if not files:
            return {}
    elif isinstance(setting, Sequence) and setting and all(isinstance(file, str | Path) for file in setting):
        files = setting
    else:
        raise PolicySearchError(f"problem.{what} is {setting!r}; name a file, or one for each action in [brackets].")
    return dict(zip(distinguishing_parts(files), files, strict=True))


def _any_of_shapes(*shapes: tuple[int, int]) -> ShapeTest:
    """A test for a matrix with one of these shapes, or its transpose."""
    return lambda height, width: (height, width) in shapes or (width, height) in shapes
