"""What a manager can do, and how a policy's scores become an allowed action.

A policy gives a score to each *option* of an `ActionSpace`, as an array (options, episodes). `problem.menu(states)`
gives the `AllowedActions` of those states, which do the choosing. So no policy takes a forbidden or over-budget action.

A new kind of action implements these two classes. One of a list is here; see also `treatments` and `levers`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from policysearch.core.random import Draws
from policysearch.core.text import as_labels
from policysearch.errors import PolicySearchError, check_choice, check_numbers
from policysearch.numerics import selection
from policysearch.numerics.compute import Array


class ActionSpace(ABC):
    """What a problem's actions are called and what they mean, in any state.

    Attributes:
        exclusive: whether an action is exactly one option. Otherwise it takes some of those that score above 0.
        idle: the option that does nothing, in an exclusive space that knows which.
        amounts: how much each option takes from the stock, where the problem says so.

    >>> space = ps.Tamarisk(reaches=2).actions
    >>> space.shape, space.options[:3]
    ((2,), ('eradicate reach 0', 'eradicate reach 1', 'plant reach 0'))
    """

    exclusive: ClassVar[bool] = False
    idle: int | None = None
    amounts: tuple[float, ...] | None = None

    @property
    @abstractmethod
    def options(self) -> tuple[str, ...]:
        """The names of the things that a policy scores."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of one action. A batch has the episodes as a further, last axis."""

    @abstractmethod
    def describe(self, action: Array) -> str:
        """One episode's action, in words."""

    def columns(self, actions: Array) -> Mapping[str, Array]:
        """The parts of a batch of actions that get columns of their own in a table, beside the actions in words."""
        return {}

    def convert(self, actions: Array) -> Array:
        """A policy's actions in the type that `step` takes. By default that is int32, with -1 for a fraction."""
        if actions.dtype == np.int32:
            return actions
        with np.errstate(invalid="ignore"):
            numbers = actions.astype(np.int32, order="C")
        numbers[numbers != actions] = -1
        return numbers

    def explain_refusal(self, action: Array, where: str) -> str:
        """What a policy did wrong by taking this action in the state that `where` describes."""
        return f"takes {self.describe(action)!r} where {where}, which is not allowed there"

    def option_site(self, option: int) -> int | None:
        """The site that an option acts on, if any."""
        return None

    def encode(self, actions: Array) -> Array:
        """A whole number for each action of a batch. Only problems whose states are listed need these codes."""
        raise PolicySearchError("These actions cannot be listed; use search or evaluate.")

    def decode(self, codes: Array) -> Array:
        """The inverse of `encode`."""
        raise PolicySearchError("These actions cannot be listed; use search or evaluate.")

    def label(self, code: int) -> str:
        """The action with this code, in words."""
        return self.describe(self.decode(np.array([code]))[..., 0])


class AllowedActions(ABC):
    """What may be done in each state of a batch. Scores are arrays (options, episodes).

    Nothing can be eradicated in an empty reach, so planting is taken although it scores less:

    >>> menu = ps.Tamarisk(reaches=1).menu(np.zeros((2, 1), np.int32))
    >>> menu.best(np.array([[9.0], [1.0], [9.0]])).tolist()
    [[2]]
    """

    @abstractmethod
    def best(self, scores: Array) -> Array:
        """The allowed action that the scores favour most."""

    @abstractmethod
    def sample(self, scores: Array, draws: Draws, temperature: float | Array = 1.0) -> tuple[Array, Array]:
        """Allowed actions drawn at random, and the gradient of their log-probability in scores / temperature.

        Args:
            temperature: how far they stray from the best, as in softmax(scores / temperature). It is one number, or an
                array (options, 1).
        """

    @abstractmethod
    def permits(self, actions: Array) -> Array:
        """For each episode, whether its action is allowed. The actions may hold any numbers."""

    @abstractmethod
    def marks(self, actions: Array) -> Array:
        """Which options these actions take, shaped like the scores."""


@dataclass(frozen=True)
class NamedActions(ActionSpace):
    """One of a list of actions. A batch is an int32 array (episodes,) of positions in the list.

    >>> NamedActions(("wait", "burn"), idle=0).describe(np.array(1))
    'burn'
    """

    names: tuple[str, ...]
    idle: int | None = None
    amounts: tuple[float, ...] | None = None
    exclusive = True

    @classmethod
    def declared(cls, names: tuple[str, ...], idle_action: Any, action_amounts: Any) -> "NamedActions":
        """From the user's settings. A name alone never says what an action means."""
        idle = amounts = None
        if idle_action is not None:
            (label,) = as_labels([idle_action])
            check_choice("action, for problem.idle_action, called", label, names)
            idle = names.index(label)
        if action_amounts is not None:
            amounts = tuple(check_numbers("problem.action_amounts", np.ravel(action_amounts).tolist(), len(names)))
        return cls(names, idle, amounts)

    @property
    def options(self) -> tuple[str, ...]:
        return self.names

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    def describe(self, action: Array) -> str:
        return self.names[int(action)]

    def explain_refusal(self, action: Array, where: str) -> str:
        return explain_unknown(action, len(self.names), where) or super().explain_refusal(action, where)

    def encode(self, actions: Array) -> Array:
        return actions

    def decode(self, codes: Array) -> Array:
        return codes.astype(np.int32)

    def label(self, code: int) -> str:
        return self.names[code]


@dataclass
class ActionMask(AllowedActions):
    """The `NamedActions` that are allowed, as a boolean array (actions, episodes). Ties go to the first.

    >>> menu = ActionMask(np.array([[True, True], [True, False]]))
    >>> menu.best(np.array([[0.0, 0.0], [1.0, 1.0]])).tolist()
    [1, 0]
    """

    allowed: Array

    def best(self, scores: Array) -> Array:
        return selection.best_action(scores, self.allowed)

    def sample(self, scores: Array, draws: Draws, temperature: float | Array = 1.0) -> tuple[Array, Array]:
        masked = np.where(self.allowed, (scores / temperature).astype(float), -np.inf)
        weights = np.exp(masked - masked.max(axis=0))
        cumulative = weights.cumsum(axis=0)
        actions = (cumulative < draws.uniform() * cumulative[-1]).sum(axis=0, dtype=np.int32)
        gradient = -weights / cumulative[-1]
        gradient[actions, np.arange(len(actions))] += 1
        return actions, gradient

    def permits(self, actions: Array) -> Array:
        return selection.is_allowed(self.allowed, actions, np.arange(len(actions), dtype=np.int32))

    def marks(self, actions: Array) -> Array:
        return actions == np.arange(len(self.allowed))[:, None]


def explain_unknown(action: Array, count: int, where: str) -> str | None:
    """The fault in an action that holds a number other than 0, ..., count - 1."""
    unknown = ~np.isin(action, np.arange(count))
    if not unknown.any():
        return None
    number = np.ravel(action)[unknown.argmax()]
    return f"takes the action number {number} where {where}, and that is not allowed: they run from 0 to {count - 1}"


def action_labels(space: ActionSpace, codes: Array) -> Array:
    """The words for each of these codes."""
    distinct, where = np.unique(codes, return_inverse=True)
    return np.array([space.label(int(code)) for code in distinct], dtype=object)[where]
