"""The user's code for a step, in any of its forms, as one interface for batches."""

import bisect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from policysearch.core.problem import Step
from policysearch.core.random import Draws
from policysearch.numerics.compute import Array
from policysearch.problems.simulator.base import running_user_code
from policysearch.usercode.loading import explain_exception

Allowed = Callable[[Array], Array]  # from states to the named actions that they allow, as (actions, episodes)


class CodeFault(Exception):
    """The user's code failed. The message ends a sentence such as "The step of deer ...".

    Attributes:
        episode: the position in the batch of the one that it failed for, where that is known.
    """

    def __init__(self, message: str, episode: int | None = None) -> None:
        super().__init__(message)
        self.episode = episode

    @classmethod
    def raised(cls, error: BaseException, episode: int | None = None) -> "CodeFault":
        return cls(f"raised {explain_exception(error)}; mend it", episode)


class StepCode(ABC):
    """States are float arrays (variables, episodes). The attributes become those of the `Problem`.

    The defaults suit code that is called once for each episode.
    """

    effort = 20.0
    least_batch = 8192
    luck_by_episode = True
    in_processes = True

    @abstractmethod
    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        """The step of each episode, with arrays of the right shapes.

        Raises:
            CodeFault: with the episode.
        """

    def start(self, draws: Draws) -> Array | None:
        """The first states, if the code gives them."""
        return None


class BatchObject(StepCode):
    """An object of the user's class, which steps a whole batch. It is called on copies, from one thread at a time.

    It is given the variables, and returns those and then a row for each measure.
    """

    effort = 10.0
    least_batch = 128
    luck_by_episode = False

    def __init__(self, model: Any, n_variables: int) -> None:
        self.model = model
        self.n_variables = n_variables

    def start(self, draws: Draws) -> Array | None:
        if not hasattr(self.model, "start"):
            return None
        try:
            with running_user_code(draws.seed()):
                return _shaped(self.model.start(draws), (self.n_variables, len(draws)), float, "states")
        except Exception as error:
            raise CodeFault.raised(error) from error

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        unused_draws = Draws(draws.keys, draws.counter)
        try:
            return self._step(states, actions, draws)
        except Exception as error:
            raise CodeFault.raised(error, self._first_failing(states, actions, unused_draws)) from error

    def allowed(self, n_actions: int, states: Array) -> Array:
        try:
            with running_user_code(None):
                return _shaped(self.model.allowed(states.copy()), (n_actions, states.shape[1]), bool, "a mask")
        except Exception as error:
            raise CodeFault.raised(error) from error

    def _step(self, states: Array, actions: Array, draws: Draws) -> Step:
        with running_user_code(draws.seed()):
            result = self.model.step(states[: self.n_variables].copy(), actions.copy(), draws)
        if not isinstance(result, tuple) or len(result) not in (2, 3):
            raise TypeError("step must return (states, rewards) or (states, rewards, ended)")
        episodes = (len(draws),)
        return Step(
            terminated=_shaped(result[2], episodes, bool, "endings") if len(result) == 3 else None,
            states=_shaped(result[0], states.shape, float, "states"),
            rewards=_shaped(result[1], episodes, float, "rewards"),
        )

    def _first_failing(self, states: Array, actions: Array, draws: Draws) -> int:
        """The first episode without which the batch does not fail. The batch's start keeps its random numbers."""

        def fails(count: int) -> bool:
            try:
                self._step(states[:, :count], actions[..., :count], draws.select(slice(count)))
            except Exception:
                return True
            return False

        return bisect.bisect_left(range(1, len(draws)), True, key=fails)


def _shaped(values: Any, shape: tuple[int, ...], kind: type, what: str) -> Array:
    """A single number stands for all, and a single variable's row for its table."""
    array: Array = np.asarray(values, kind)
    one_row = shape[1:] if shape[0] == 1 else shape
    if array.shape not in ((), shape, one_row):
        raise ValueError(f"it returned {what} of shape {array.shape}, not {shape}")
    return np.broadcast_to(array, shape).copy()
