"""A user's function for one step of one episode, lifted to batches."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from policysearch.core.random import Draws
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array


class OneStep:
    """Gives a one-step function the interface of a batch class, whose states are arrays (variables, episodes).

    Each call gets a generator that depends on its episode and step alone, so policies meet the same random numbers.

    Args:
        step: step(state, action, rng) gives (state, reward) or (state, reward, ended). A state is a dict by name.
        allowed: allowed(state, action), if some actions are forbidden.
        values: each variable as the user declared it. The function gets categories as they are written there.
        actions: what the function gets for each action's number.
    """

    def __init__(
        self,
        step: Callable[..., Any],
        allowed: Callable[..., Any] | None,
        variables: Sequence[Variable],
        values: Mapping[str, Sequence[Any]],
        actions: Sequence[Any],
    ) -> None:
        self._step = step
        self._permits = allowed
        self._actions = list(actions)
        self._variables = variables
        self._names = [variable.name for variable in variables]
        self._categories = {}
        for variable, declared in zip(variables, values.values(), strict=True):
            if variable.categories:
                self._categories[variable.name] = list(declared)
        self._rng = np.random.default_rng(0)
        self.allowed = self._allowed if allowed else None

    def step(self, states: Array, actions: Array, draws: Draws) -> tuple[Array, Array, Array]:
        """The next states, the rewards, and which episodes have ended. An exception is marked with its `episode`."""
        after = np.empty(states.shape)
        rewards = np.empty(len(actions))
        ended = np.zeros(len(actions), bool)

        # Setting one generator's 128-bit state is far faster than making a generator for each call.
        bit_generator = self._rng.bit_generator
        rng_state: Any = bit_generator.state
        rng_state["has_uint32"] = 0  # drop any half-used word
        seeds = (draws.uniform(4) * 2**32).astype(">u4").T.copy()
        for e, (state, action) in enumerate(zip(self._as_dicts(states), actions.tolist(), strict=True)):
            rng_state["state"]["state"] = int.from_bytes(seeds[e].data)
            bit_generator.state = rng_state
            try:
                result = self._step(state, self._actions[action], self._rng)
                if not isinstance(result, tuple) or len(result) not in (2, 3):
                    raise TypeError(f"step must return (state, reward) or (state, reward, ended), not {result!r}")
                after[:, e] = self._as_values(result[0])
                rewards[e] = result[1]
                if len(result) == 3:
                    ended[e] = result[2]
            except Exception as error:
                error.episode = e  # type: ignore[attr-defined]
                raise
        return after, rewards, ended

    def _allowed(self, states: Array) -> Array:
        """An array (actions, episodes)."""
        assert self._permits is not None
        rows = []
        for state in self._as_dicts(states):
            rows.append([self._permits(state, action) for action in self._actions])
        return np.array(rows).T

    def _as_dicts(self, states: Array) -> list[dict[str, Any]]:
        """Each episode's state, as the user's function takes it."""
        columns = []
        for variable, row in zip(self._variables, states, strict=True):
            column = row.astype(int).tolist() if variable.discrete else row.tolist()
            if variable.categories:
                categories = self._categories[variable.name]
                column = [categories[code] for code in column]
            columns.append(column)
        return [dict(zip(self._names, values, strict=True)) for values in zip(*columns, strict=True)]

    def _as_values(self, state: Any) -> list[float]:
        """A state that the user's function returned, as a number for each variable."""
        if not isinstance(state, dict) or any(name not in state for name in self._names):
            raise TypeError(f"the next state must be a dict with the keys {self._names}, not {state!r}")
        values = []
        for name in self._names:
            value = state[name]
            if name in self._categories:
                categories = self._categories[name]
                if value not in categories:
                    raise ValueError(f"{name} must be one of {categories}, not {value!r}")
                value = categories.index(value)
            values.append(value)
        return values
