"""`compile=true`: numba compiles the user's one-step function as it stands, inside a loop over the episodes.

A state, and the settings of levers, are NumPy records there, which are indexed by name as dicts are.
"""

import re
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import local
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted, lower_cast

from policysearch.core.problem import Step
from policysearch.core.random import Draws, Stream
from policysearch.digest import is_installed, names_in
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.problems.fields import Actions, Fields
from policysearch.problems.simulator.code import StepCode
from policysearch.problems.simulator.one_step import OneStep
from policysearch.usercode.generators import RestartableGenerator

REMEDY = "rewrite it, or set problem.compile=false"
MOST_UNLIKE = 2  # episodes of a trial may differ, since a last bit can tip a random draw

LOOP = """
def loop(states, actions, seeds, words, spare, rng, after, rewards, ended, {parameters}):
    for e in range(len(states)):
        words[0] = seeds[e, 0]
        words[1] = seeds[e, 1]
        spare[0] = 0
        next_state, rewards[e]{ending} = step(states[e], {action}, rng, {arguments})
        {stores}
"""


class Compiled(StepCode):
    """It gives the results of the plain function, which it is checked against. It frees Python's lock for threads."""

    in_processes = False

    def __init__(
        self, function: Callable[..., Any], settings: Mapping[str, Any], state: Fields, actions: Actions
    ) -> None:
        self.plain = OneStep(function, settings, state, actions)
        self.function: Any = getattr(function, "py_func", function)
        if not isinstance(self.function, FunctionType):
            raise PolicySearchError("Only a plain function can be compiled; name one, or set problem.compile=false.")
        self.state = state
        self.actions = actions
        self._settings = [_for_numba(value) for value in settings.values()]
        self._setting_names = list(settings)
        self._threads = local()  # each has a generator of its own

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        unused_draws = Draws(draws.keys, draws.counter)
        try:
            return self._step(states, actions, draws)
        except Exception:  # compiled code does not say where it failed, and may fail where Python gives infinity
            return self.plain.step(states, actions, unused_draws)

    def check(self, states: Array, actions: Array) -> None:
        """Compile, and refuse a function that then acts otherwise on these states and actions.

        Raises:
            CodeFault: if the plain function fails on them.
        """
        draws = Draws.for_episodes(0, Stream.MODEL, range(states.shape[1]))
        plain = self.plain.step(states, actions, draws.at(0))
        self._loop = self._write_loop(inline="always")
        if error := self._compile(states, actions, draws):
            if not _own_places(str(error)):  # numba loses the line of some faults when it inlines
                self._loop = self._write_loop(inline="never")
                error = self._compile(states, actions, draws) or error
            raise PolicySearchError(self._explain(error)) from error
        compiled = self.step(states, actions, draws.at(0))
        is_alike = np.isclose(_as_table(plain), _as_table(compiled), rtol=1e-6, equal_nan=True).all(axis=0)
        if (~is_alike).sum() > MOST_UNLIKE:
            raise PolicySearchError(
                f"Compiled, {self.function.__name__} gives other results than it does in Python. It must draw only "
                f"from rng, and keep no fraction or unknown category in its state meanwhile; {REMEDY}."
            )

    def _compile(self, states: Array, actions: Array, draws: Draws) -> Exception | None:
        """By a step of no episodes. Gives what numba raised, if anything."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", numba.NumbaWarning)
                self._step(states[:, :0], actions[..., :0], draws.select(slice(0)))
        except Exception as error:
            return error
        return None

    def _step(self, states: Array, actions: Array, draws: Draws) -> Step:
        if not hasattr(self._threads, "generator"):
            self._threads.generator = RestartableGenerator()
        generator = self._threads.generator
        step = Step(np.empty(states.shape), np.empty(len(draws)), np.zeros(len(draws), bool))
        given = self.actions.as_records(actions) if isinstance(self.actions, Fields) else np.ascontiguousarray(actions)
        luck = generator.seeds(draws), generator.words, generator.spare, generator.rng
        self._loop(
            self.state.as_records(states), given, *luck, step.states, step.rewards, step.terminated, *self._settings
        )
        return step

    def _write_loop(self, inline: str) -> Callable[..., None]:
        """numba looks up a record's field only by a literal name, so the loop is written out for these variables."""
        names: dict[str, Any] = {"step": _jitted(self.function, {}, inline), "position": _position}
        settings = self._setting_names
        stores = []
        for row, name in enumerate(self.state.names):
            value = f"next_state[{name!r}]"
            if name in self.state.categories:
                names[f"categories_{row}"] = _for_numba(self.state.categories[name])
                value = f"position({value}, categories_{row})"
            stores.append(f"after[{row}, e] = {value}")
        if not isinstance(self.actions, Fields):
            names["named"] = _for_numba(self.actions)
        if not all(name.isidentifier() for name in settings):
            raise PolicySearchError(f"The settings of a compiled function must be its named arguments; {REMEDY}.")
        source = LOOP.format(
            parameters=", ".join(f"setting_{i}" for i in range(len(settings))),
            arguments=", ".join(f"{name}=setting_{i}" for i, name in enumerate(settings)),
            action="actions[e]" if isinstance(self.actions, Fields) else "named[actions[e]]",
            ending=", ended[e]" if self.plain.says_ended else "",
            stores="; ".join(stores),
        )
        exec(source, names)
        return numba.njit(nogil=True, boundscheck=True)(names["loop"])

    def _explain(self, error: Exception) -> str:
        """numba's message, cut down to its cause and the innermost line of the user's that it names."""
        text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        lines = [line.strip() for line in text.splitlines()]
        cause = next((line for line in lines if line and not line.startswith("Failed in")), type(error).__name__)
        code = self.function.__code__
        if own := _own_places(text):
            where = own[0]
        elif found := re.search(r"Raised from .*?line (\d+)|lineno=(\d+)", text):
            where = f"{Path(code.co_filename).name} line {found[1] or found[2]}"
        else:
            where = f"{code.co_name}, which starts at {Path(code.co_filename).name} line {code.co_firstlineno}"
        return f"numba cannot compile {where} ({cause.rstrip(':.')[:200]}); {REMEDY}."


def _own_places(message: str) -> list[str]:
    """The lines of the user's files that a message of numba's names."""
    places = re.findall(r'File "([^"<]+)", line (\d+)', message)
    return [f"{Path(file).name} line {line}" for file, line in places if not is_installed(Path(file).absolute())]


def _as_table(step: Step) -> Array:
    return np.vstack([part for part in (step.states, step.rewards, step.terminated) if part is not None])


def _jitted(function: FunctionType, done: dict[FunctionType, Any], inline: str = "never") -> Any:
    """A compiled copy of the function, which calls compiled copies of the user's other functions.

    Only a function that is inlined can return a record within a tuple.
    """
    if function not in done:
        names = dict(function.__globals__)
        copy = FunctionType(function.__code__, names, function.__name__, function.__defaults__, function.__closure__)
        done[function] = numba.njit(boundscheck=True, inline=inline)(copy)
        for name in names.keys() & names_in(function.__code__):
            value = names[name]
            is_own = isinstance(value, FunctionType) and not is_installed(value.__code__.co_filename)
            if is_own and not is_jitted(value):
                names[name] = _jitted(value, done)
            elif isinstance(value, list):
                names[name] = _for_numba(value)
    return done[function]


def _for_numba(value: Any) -> Any:
    """A list as a tuple, and a mapping of numbers as numba's dict. Whole numbers beside fractions become floats."""
    if isinstance(value, Mapping) and value and all(isinstance(item, int | float) for item in value.values()):
        typed = numba.typed.Dict()
        for key, item in zip(value, _for_numba(list(value.values())), strict=True):
            typed[key] = item
        return typed
    if not isinstance(value, list | tuple):
        return value
    if {type(item) for item in value} == {int, float}:
        return tuple(map(float, value))
    return tuple(map(_for_numba, value))


@lower_cast(numba.types.UnicodeCharSeq, numba.types.UnicodeType)
def _text_from_record(context: Any, builder: Any, from_type: Any, to_type: Any, value: Any) -> Any:
    """Lets a category in a record serve as a dict's key, which numba accepts but cannot do itself."""
    return context.compile_internal(builder, lambda text: str(text), to_type(from_type), [value])


@numba.njit
def _position(value: Any, categories: tuple[Any, ...]) -> int:
    for position, category in enumerate(categories):
        if value == category:
            return position
    raise ValueError
