"""What a policy can do: act on a batch, have bounded parameters, and give gradients."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from policysearch.core.problem import Problem, as_problem, is_cheaply_known, require_known
from policysearch.core.random import Draws, Stream
from policysearch.errors import PolicySearchError, check_choice, check_number
from policysearch.numerics.compute import Array

Pullback = Callable[[Array], Array]
SHOWN_STATES = 20_000


class Policy(ABC):
    """A deterministic policy for one problem. `type(self)(problem, **self.settings())` rebuilds it."""

    kind: ClassVar[str]  # the class's name in configs and saved policies
    stationary = True  # whether `act` ignores the step
    source: str | None = None  # where it was loaded from, for labels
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
        """An allowed action for each state."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments, in types that JSON holds."""

    def describe(self) -> list[str]:
        """The policy in a few lines for people."""
        return []


class Parameter(NamedTuple):
    name: str
    initial: float = 0.0
    low: float = -1.0
    high: float = 1.0


class ParametricPolicy(Policy):
    """A member of a class of policies, picked by a vector θ within bounds."""

    def __init__(
        self, problem: Problem, parameters: Sequence[Parameter], theta: Mapping[str, float] | None = None
    ) -> None:
        super().__init__(problem)
        self.parameters = tuple(parameters)
        if not isinstance(theta, Mapping | None):
            raise PolicySearchError("policy.theta maps names to numbers; write it as {name: 0.5, ...}.")
        for parameter in self.parameters:
            if not parameter.low <= parameter.high:
                raise PolicySearchError(f"The parameter {parameter.name} has its low above its high; swap them.")
        given, known = theta or {}, {p.name: p for p in self.parameters}
        for name, value in given.items():
            if name not in known:
                check_choice(f"{self.kind} parameter", name, known)
            check_number(f"policy.theta.{name}", value, known[name].low, known[name].high)
        self.theta = np.array(
            [given.get(p.name, p.low if p.low == p.high else p.initial) for p in self.parameters], float
        )

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        return np.array([p.low for p in self.parameters]), np.array([p.high for p in self.parameters])

    @property
    def named_theta(self) -> dict[str, float]:
        return {p.name: float(value) for p, value in zip(self.parameters, self.theta, strict=True)}

    def with_theta(self, theta: Array) -> Self:
        theta, other = np.clip(theta, *self.bounds), copy.copy(self)
        other.theta = theta
        return other

    def settings(self) -> dict[str, Any]:
        return {"theta": self.named_theta}

    def describe(self) -> list[str]:
        decimals = self.decimals()
        return [f"{value:+.{decimals}f}  {name}" for name, value in self.named_theta.items()]

    def decimals(self) -> int:
        """How many θ needs, from 3 up, for the printed policy to act like this one on a spread of states."""
        problem = self.problem
        if is_cheaply_known(problem):
            states = require_known(problem).list_states()
            states = states[..., :: -(-states.shape[-1] // SHOWN_STATES)].copy()
        else:
            count = max(16, int(SHOWN_STATES / 10 / problem.effort))
            states = problem.typical_states(Draws.for_episodes(0, Stream.MONITORING, range(count)))
        actions = self.act(states)
        same = (n for n in range(3, 17) if np.array_equal(self.with_theta(self.theta.round(n)).act(states), actions))
        return next(same, 17)


class DifferentiablePolicy(ParametricPolicy):
    """A policy that takes the best-scoring options. For policy gradients it samples them by softmax."""

    pace: ClassVar[float] = 1.0  # a factor on learning rates

    @abstractmethod
    def scores(self, states: Array) -> tuple[Array, Pullback]:
        """Scores (options, episodes), and the map from a gradient in them to the gradient in θ."""

    def act(self, states: Array, step: int = 0) -> Array:
        return self.problem.menu(states).best(self.scores(states)[0])

    def sample(self, states: Array, draws: Draws, temperature: float) -> tuple[Array, Pullback]:
        """Actions from softmax(scores / temperature), and the map from weights w to Σ_e w_e ∇ log π_e."""
        scores, pullback = self.scores(states)
        actions, slopes = self.problem.menu(states).sample(scores / temperature, draws)
        return actions, lambda weights: pullback(slopes * weights.astype(slopes.dtype)) / temperature
