"""A user's function for one step of one episode, lifted to batches."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from policysearch.core.random import Draws
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array


class OneStep:
    """Each call gets a generator that depends on its episode and step alone, so policies share their luck."""

    def __init__(
        self,
        step: Callable[..., Any],
        allowed: Callable[..., Any] | None,
        variables: Sequence[Variable],
        values: Mapping[str, Sequence[Any]],
        actions: Sequence[Any],
    ) -> None:
        self._step, self._permits, self._actions, self._variables = step, allowed, list(actions), variables
        self._categories = {
            v.name: list(own) for v, own in zip(variables, values.values(), strict=True) if v.categories
        }
        self._names, self._rng = [variable.name for variable in variables], np.random.default_rng(0)
        self.allowed = self._allowed if allowed else None

    def _as_dicts(self, states: Array) -> list[dict[str, Any]]:
        columns = []
        for variable, row in zip(self._variables, states, strict=True):
            column = (row.astype(int) if variable.whole or variable.categories else row).tolist()
            columns.append([self._categories[variable.name][i] for i in column] if variable.categories else column)
        return [dict(zip(self._names, values, strict=True)) for values in zip(*columns, strict=True)]

    def _allowed(self, states: Array) -> Array:
        assert self._permits is not None
        return np.array(
            [[self._permits(state, action) for action in self._actions] for state in self._as_dicts(states)]
        ).T

    def step(self, states: Array, actions: Array, draws: Draws) -> tuple[Array, Array, Array]:
        after, rewards, ended = np.empty(states.shape), np.empty(len(actions)), np.zeros(len(actions), bool)
        bits = self._rng.bit_generator
        position: Any = bits.state
        seeds = (draws.uniform(4) * 2**32).astype(">u4").T.copy()
        for e, (state, action) in enumerate(zip(self._as_dicts(states), actions.tolist(), strict=True)):
            position["state"]["state"], position["has_uint32"] = int.from_bytes(seeds[e].data), 0
            bits.state = position
            try:
                result = self._step(state, self._actions[action], self._rng)
                if not isinstance(result, tuple) or len(result) not in (2, 3):
                    raise TypeError(f"step must return (state, reward) or (state, reward, ended), not {result!r}")
                after[:, e], rewards[e], ended[e] = self._as_row(result[0]), result[1], len(result) > 2 and result[2]
            except Exception as error:
                error.episode = e  # type: ignore[attr-defined]
                raise
        return after, rewards, ended

    def _as_row(self, state: Any) -> list[float]:
        if not isinstance(state, dict) or any(name not in state for name in self._names):
            raise TypeError(f"the next state must be a dict with the keys {self._names}, not {state!r}")
        for name, categories in self._categories.items():
            if state[name] not in categories:
                raise ValueError(f"{name} must be one of {categories}, not {state[name]!r}")
        return [self._categories[n].index(state[n]) if n in self._categories else state[n] for n in self._names]
