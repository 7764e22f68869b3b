"""What a policy can do: act on a batch, have bounded parameters, and give gradients."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from policysearch.core.problem import Problem, as_problem, is_cheaply_known, require_known
from policysearch.core.random import Draws, Stream
from policysearch.core.variables import Variable
from policysearch.core.visits import Visits
from policysearch.errors import PolicySearchError, check_choice, check_number
from policysearch.numerics.compute import Array

Pullback = Callable[[Array], Array]  # a vector-Jacobian product: from a gradient in some outputs to that in parameters
SharedAct = Callable[[Array, int, Array], Array]  # from states, the step and each state's policy to their actions
PROBE_STATES = 20_000  # at most, on which a rounded θ is compared with the true one


class Policy(ABC):
    """A policy for one problem.

    A subclass implements `act` and `settings`, such that `type(self)(problem, **self.settings())` rebuilds it. That is
    how a policy is saved, loaded and carried over to another problem.

    Attributes:
        kind: the class's name in configs and saved policies. Outside this package it defaults to the Python name.
        stationary: whether `act` ignores the step. If so, its actions may be computed once and looked up.
        randomized: whether it takes an `alternative` by chance, as the optimum under a limit on risk may.
        wants_visits: whether a search should first find out where episodes go, and call `fitted_to`.
        source: where it was loaded from, for labels.
        classes: every subclass that has been defined, by its `kind`.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> class AlwaysRestore(ps.Policy):
    ...     kind = "always_restore"
    ...     def act(self, states, step=0):
    ...         return np.ones(states.shape[-1], np.int32)
    ...     def settings(self):
    ...         return {}
    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> round(ps.evaluate(problem, AlwaysRestore(problem), episodes=10).value, 3)
    9.0
    """

    kind: ClassVar[str]
    stationary = True
    randomized = False
    wants_visits = False
    source: str | None = None
    classes: ClassVar[dict[str, type["Policy"]]] = {}

    def __init_subclass__(cls) -> None:
        if "kind" not in vars(cls) and not cls.__module__.startswith("policysearch."):
            cls.kind = cls.__name__
        if "kind" in vars(cls):
            Policy.classes[cls.kind] = cls

    def __init__(self, problem: Problem) -> None:
        self.problem = as_problem(problem)

    @property
    def name(self) -> str:
        return self.kind

    @abstractmethod
    def act(self, states: Array, step: int = 0) -> Array:
        """An allowed action for each state. Threads call it at the same time, so it must not change the policy.

        Args:
            states: a batch, whose last axis is the episodes. What is hidden has been concealed.
            step: the decisions that have been taken. A policy that reads it sets `stationary` to False.

        Returns:
            (*problem.actions.shape, episodes). `problem.menu(states).best(scores)` gives actions that are allowed.
        """

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments after the problem, in types that JSON holds."""

    def describe(self) -> list[str]:
        """The policy in a few lines for people."""
        return []

    def in_plain_words(self) -> list[str]:
        """Sentences for a report, where `describe` gives a formula."""
        return []

    def alternative(self, states: Array, step: int = 0) -> tuple[Array, Array]:
        """Of a `randomized` policy: an action for each state, and the chance that it takes the place of `act`'s."""
        return self.act(states, step), np.zeros(states.shape[-1])

    def switch_points(self) -> dict[str, float]:
        """By name, the values at which its action changes, for `compare` to draw against a swept setting."""
        return {}

    def fitted_to(self, visits: Visits) -> Self:
        """The policy that a search should start from, with its class scaled by the states that are visited."""
        return self

    @classmethod
    def side_by_side(cls, policies: Sequence[Self]) -> SharedAct:
        """An `act` for a batch that these policies share. A class may have a faster way than to ask each in turn."""

        def act(states: Array, step: int, owners: Array) -> Array:
            shares = [np.flatnonzero(owners == owner) for owner in range(len(policies))]
            parts = []
            for policy, share in zip(policies, shares, strict=True):
                if len(share):
                    parts.append(policy.act(states.take(share, axis=-1), step))
            return np.concatenate(parts, axis=-1).take(np.concatenate(shares).argsort(), axis=-1)

        return act


class Parameter(NamedTuple):
    """One entry of θ, with its first value and its bounds. Equal bounds hold it fixed.

    >>> ps.Parameter("escapement", initial=50.0, low=0.0, high=200.0)
    Parameter(name='escapement', initial=50.0, low=0.0, high=200.0)
    """

    name: str
    initial: float = 0.0
    low: float = -1.0
    high: float = 1.0


class ParametricPolicy(Policy):
    """A member of a class of policies, picked by a vector θ within bounds. Any black-box optimizer can search it.

    A subclass gives its parameters to this constructor, and implements `act` from `self.theta`. It must derive nothing
    from θ ahead of time, since `with_theta` makes a shallow copy and replaces only θ. If its constructor takes more
    than the problem and `theta`, it extends `settings`.

    Args:
        parameters: in the order of θ.
        theta: values by name. The others start at their `initial` ones.

    >>> class RestoreBelow(ps.ParametricPolicy):
    ...     kind = "restore_below"
    ...     def __init__(self, problem, theta=None):
    ...         super().__init__(problem, [ps.Parameter("limit", initial=0.0, low=0.0, high=2.0)], theta)
    ...     def act(self, states, step=0):
    ...         return (self.problem.index(states) < self.theta[0]).astype(np.int32)
    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> policy = RestoreBelow(problem, {"limit": 0.5})
    >>> policy.act(problem.list_states()).tolist()
    [1, 0]
    >>> policy.with_theta(np.array([3.0])).named_theta
    {'limit': 2.0}
    """

    def __init__(
        self, problem: Problem, parameters: Sequence[Parameter], theta: Mapping[str, float] | None = None
    ) -> None:
        super().__init__(problem)
        self.parameters = tuple(parameters)
        self.theta = self._initial_theta(theta)

    def _initial_theta(self, given: Mapping[str, float] | None) -> Array:
        if not isinstance(given, Mapping | None):
            raise PolicySearchError("policy.theta maps names to numbers; write it as {name: 0.5, ...}.")
        for parameter in self.parameters:
            if not parameter.low <= parameter.high:
                raise PolicySearchError(f"The parameter {parameter.name} has its low above its high; swap them.")
        given = given or {}
        by_name = {parameter.name: parameter for parameter in self.parameters}
        for name, value in given.items():
            if name not in by_name:
                check_choice(f"{self.kind} parameter", name, by_name)
            check_number(f"policy.theta.{name}", value, by_name[name].low, by_name[name].high)

        theta = []
        for parameter in self.parameters:
            default = parameter.low if parameter.low == parameter.high else parameter.initial
            theta.append(given.get(parameter.name, default))
        return np.array(theta, float)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The lowest θ and the highest."""
        low = np.array([parameter.low for parameter in self.parameters])
        high = np.array([parameter.high for parameter in self.parameters])
        return low, high

    @property
    def named_theta(self) -> dict[str, float]:
        return {p.name: float(value) for p, value in zip(self.parameters, self.theta, strict=True)}

    def with_theta(self, theta: Array) -> Self:
        """A copy with this θ, clipped to the bounds."""
        theta = np.clip(theta, *self.bounds)  # first, so that the copy shares the cached bounds
        other = copy.copy(self)
        other.theta = theta
        return other

    def theta_at(self, point: Array) -> Array:
        """The θ that a point of the unit cube stands for in a black-box search. By default the bounds are its ends."""
        low, high = self.bounds
        return low + point * (high - low)

    def point(self) -> Array:
        """The inverse of `theta_at`, for this policy's θ."""
        low, high = self.bounds
        return (self.theta - low) / np.where(low < high, high - low, 1)

    def discrete_parameters(self) -> Mapping[int, Variable]:
        """By their positions in θ, those that take a few values, each on an equal part of the cube's axis."""
        return {}

    def settings(self) -> dict[str, Any]:
        return {"theta": self.named_theta}

    def describe(self) -> list[str]:
        decimals = self.decimals()
        return [f"{value:+.{decimals}f}  {name}" for name, value in self.named_theta.items()]

    def decimals(self) -> int:
        """How many θ needs, from 3 up, for the printed policy to act like this one on a spread of states."""
        states = probe_states(self.problem)
        actions = self.act(states)
        tolerance = 1e-3 * np.abs(actions).max(axis=-1, keepdims=True) if actions.dtype.kind == "f" else 0
        for decimals in range(3, 17):
            rounded = self.with_theta(self.theta.round(decimals))
            if np.allclose(rounded.act(states), actions, rtol=0, atol=tolerance):
                return decimals
        return 17


class DifferentiablePolicy(ParametricPolicy):
    """A policy that takes the best-scoring options. For policy gradients it samples around them.

    A subclass implements `scores`, and gets `act` and `sample`, which only take allowed actions.

    Attributes:
        pace: a factor on learning rates, for a class whose parameters need smaller or larger steps. It may be an
            array shaped like θ.
        temperature_scale: a factor on temperatures, or an array (options, 1) of them.

    With one score for each action, whatever the state:

    >>> class Preferences(ps.DifferentiablePolicy):
    ...     kind = "preferences"
    ...     def __init__(self, problem, theta=None):
    ...         super().__init__(problem, [ps.Parameter(name) for name in problem.actions.options], theta)
    ...     def scores(self, states):
    ...         scores = np.tile(self.theta[:, None], states.shape[-1])
    ...         return scores, lambda gradient: gradient.sum(axis=1)
    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, Preferences(problem), ps.Reinforce(updates=10), max_steps=20_000)
    >>> result.policy.act(problem.list_states()).tolist()  # it has learned to restore
    [1, 1]
    """

    pace: float | Array = 1.0
    temperature_scale: float | Array = 1.0

    @abstractmethod
    def scores(self, states: Array) -> tuple[Array, Pullback]:
        """A score for each of `problem.actions.options` in each state, and the scores' pullback.

        Returns:
            The scores (options, episodes), and the map from g of that shape to Σ_oe g_oe ∇_θ score_oe, shaped like θ.
        """

    def act(self, states: Array, step: int = 0) -> Array:
        menu = self.problem.menu(states)
        scores, _ = self.scores(states)
        return menu.best(scores)

    def sample(self, states: Array, draws: Draws, temperature: float) -> tuple[Array, Pullback]:
        """Actions drawn at this temperature, and the map from weights w (episodes,) to Σ_e w_e ∇_θ log π_e."""
        scores, score_pullback = self.scores(states)
        actions, log_gradients = self.problem.menu(states).sample(scores, draws, temperature * self.temperature_scale)

        def pullback(weights: Array) -> Array:
            weighted = log_gradients * weights.astype(log_gradients.dtype)
            weighted /= self.temperature_scale
            return score_pullback(weighted) / temperature

        return actions, pullback


def probe_states(problem: Problem) -> Array:
    """States at even intervals through the list, or typical ones where listing them is not cheap."""
    if is_cheaply_known(problem):
        states = require_known(problem).list_states()
        stride = math.ceil(states.shape[-1] / PROBE_STATES)
        return states[..., ::stride].copy()
    count = max(16, int(PROBE_STATES / 10 / problem.effort))
    return problem.conceal(problem.typical_states(Draws.for_episodes(0, Stream.MONITORING, range(count))))
