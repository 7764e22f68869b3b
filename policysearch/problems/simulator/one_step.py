"""A user's Python functions for one episode, lifted to batches. The loops are written for speed."""

import inspect
import reprlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from policysearch.core.problem import Step
from policysearch.core.random import Draws
from policysearch.numerics.compute import Array
from policysearch.problems.fields import Actions, Fields, pick
from policysearch.problems.simulator.base import running_user_code
from policysearch.problems.simulator.code import CodeFault, StepCode
from policysearch.usercode.generators import GlobalGenerators, RestartableGenerator, as_bytes


class OneStep(StepCode):
    """`step(state, action, rng, **settings)`, which gives (state, reward) or (state, reward, ended).

    Each call's random numbers depend on its episode and step alone, so policies meet the same.
    """

    def __init__(
        self, function: Callable[..., Any], settings: Mapping[str, Any], state: Fields, actions: Actions
    ) -> None:
        arguments = inspect.signature(function).bind("state", "action", "rng", **settings)
        is_wrapped = hasattr(function, "__wrapped__")  # so that the signature may not be its own
        by_name = settings if is_wrapped else arguments.kwargs
        self.function = partial(function, **by_name) if by_name else function
        self.settings = () if is_wrapped else arguments.args[3:]  # by position, which is faster
        self.state = state
        self.actions = actions
        self.says_ended = False  # until the function has been seen to return three values
        self._generator = RestartableGenerator()
        self._globals = GlobalGenerators()

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        seeds = as_bytes(self._generator.seeds(draws))
        while True:  # once more, if it turns out to draw from a global generator that was not seeded
            with self._globals.borrowed(), np.errstate(all="ignore"):
                seeded = self._globals.numpy, self._globals.python
                step = self._call_each(states, actions, seeds)
            if seeded == (self._globals.numpy, self._globals.python):
                return step

    def _call_each(self, states: Array, actions: Array, seeds: list[bytes]) -> Step:
        function = self._with_seeded_globals if self._globals.numpy or self._globals.python else self.function
        settings = self.settings
        rng = self._generator.rng
        rng_state = self._generator.state_view
        rng_spare = self._generator.spare_view
        read = itemgetter(*self.state.names)
        given = self.actions.as_dicts(actions) if isinstance(self.actions, Fields) else pick(self.actions, actions)

        values: list[Any] = []
        rewards: list[Any] = []
        ended = np.zeros(len(seeds), bool)
        for state, action, seed in zip(self.state.as_dicts(states), given, seeds, strict=True):
            rng_state[:] = seed
            rng_spare[0] = 0
            try:
                result = function(state, action, rng, *settings)
            except Exception as error:
                raise CodeFault.raised(error, len(rewards)) from error
            try:
                if len(result) == 2:
                    after, reward = result
                else:
                    after, reward, ended[len(rewards)] = result
                    self.says_ended = True
                values.append(read(after))
            except Exception:
                raise CodeFault(self._explain_form(result), len(rewards)) from None
            rewards.append(reward)
        return Step(self._as_states(values), _as_numbers("the reward", rewards), ended)

    def _with_seeded_globals(self, *arguments: Any) -> Any:
        self._globals.restart(bytes(self._generator.state_view))
        return self.function(*arguments)

    def _as_states(self, values: list[Any]) -> Array:
        names = self.state.names
        columns = zip(*values, strict=True) if len(names) > 1 else [values]
        states = np.empty((len(names), len(values)))
        for row, (name, column) in enumerate(zip(names, columns, strict=True)):
            categories = self.state.categories.get(name)
            states[row] = _as_positions(name, column, categories) if categories else _as_numbers(name, column)
        return states

    def _explain_form(self, result: Any) -> str:
        if isinstance(result, tuple) and len(result) in (2, 3):
            after = result[0]
            if not isinstance(after, dict) or not after.keys() >= set(self.state.names):
                return f"returned the next state {reprlib.repr(after)}; give a dict with the keys {self.state.names}"
        return f"returned {reprlib.repr(result)}; it must return (state, reward) or (state, reward, ended)"


def _as_numbers(name: str, values: Sequence[Any]) -> Array:
    try:
        return np.fromiter(values, float, len(values))
    except (TypeError, ValueError, OverflowError):
        episode = next(episode for episode, value in enumerate(values) if not _is_number(value))
        raise CodeFault(f"returned {reprlib.repr(values[episode])} as {name}; make it one number", episode) from None


def _is_number(value: Any) -> bool:
    try:
        np.fromiter([value], float)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _as_positions(name: str, values: Sequence[Any], categories: list[Any]) -> list[int]:
    positions = []
    for value in values:
        try:
            positions.append(categories.index(value))
        except ValueError:
            fault = f"returned {name} = {reprlib.repr(value)}; make it one of {categories}"
            raise CodeFault(fault, len(positions)) from None
    return positions


def allowed_by_function(function: Callable[..., Any], state: Fields, actions: list[Any], values: Array) -> Array:
    """`function(state, action)` for each action and episode."""
    answers: list[list[bool]] = []
    with running_user_code(None):
        try:
            for one in state.as_dicts(values):
                answers.append([bool(function(one, action)) for action in actions])
        except Exception as error:
            raise CodeFault.raised(error, len(answers)) from error
    return np.array(answers).T
