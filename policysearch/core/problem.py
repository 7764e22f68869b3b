"""What a problem can do, in three levels: simulate episodes, also step from any listed state, and give exact backups.

Everything works on batches. Episodes run along the last axis of every array.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from policysearch.core.mdp import KnownMDP, Pairs
from policysearch.core.menus import AllowedActions
from policysearch.core.objective import Objective
from policysearch.core.random import Draws, Stream
from policysearch.core.spaces import ActionSpace, NamedActions, Variable, as_labels, describe_state
from policysearch.digest import captured_digest, digest, product_digest
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array

Rule = Callable[[Array], Array]  # from states to actions
SAMPLED_STARTS = 100_000


class Step(NamedTuple):
    states: Array
    rewards: Array
    done: Array | None = None  # which episodes have ended, where they can
    cut: Array | None = None  # which of those only met a time limit, so that their states still have a future


class NoSuchStateError(PolicySearchError):
    def __init__(self, faulty: Array, message: Callable[[int], str]) -> None:
        self.episode = int(faulty.argmax())
        super().__init__(message(self.episode))


def check_range(variable: Variable, values: Array, below: float = 0, above: float = 0) -> None:
    outside = (values < variable.low - below) | (values > variable.high + above) | (variable.whole & (values % 1 > 0))
    if outside.any():
        limits = f"{'whole numbers' if variable.whole else 'values'} from {variable.low:g} to {variable.high:g}"
        raise NoSuchStateError(
            outside,
            lambda e: f"{variable.name} is {values[e]:g}, but the model has {limits}; correct it, or widen the model.",
        )


class Problem(ABC):
    """A simulator."""

    name: str
    variables: tuple[Variable, ...]
    actions: ActionSpace
    objective: Objective
    reward_range: tuple[float, float] | None = None  # the least and the most that a step can pay, where that is known
    estimated = False  # whether the model itself is an estimate, so that no value in it is exact
    repeatable = True  # whether a seed always gives one result
    effort: float = 1.0  # the time of one step, against a small built-in's; it scales the default budgets
    rule_words: Mapping[str, str] = MappingProxyType({})  # what each fixed rule does
    endless_remedy = "set problem.discount below 1, or set problem.horizon"
    usual_length = 100  # of an episode that runs until it ends
    least_batch = 128  # episodes stepped together, however slow they are

    @abstractmethod
    def start(self, draws: Draws) -> Array:
        """A first state for each episode."""

    @abstractmethod
    def step(self, states: Array, actions: Array, draws: Draws) -> Step: ...

    @abstractmethod
    def menu(self, states: Array) -> AllowedActions:
        """What may be done in these states."""

    def permits(self, states: Array, actions: Array) -> Array:
        """Which episodes may take their actions, which are any int32 numbers. A problem may have a faster way."""
        return self.menu(states).permits(actions)

    @abstractmethod
    def definition(self) -> Sequence[object]:
        """All that defines the problem: its settings and data, and nothing that was computed from them in floats."""

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal problems under the same code of the product, whatever they are called."""
        return self._identify()

    def _identify(self) -> str:
        return digest(product_digest(), captured_digest(type(self)), self.definition(), self.estimated)

    def input_files(self) -> list[Path]:
        """The files of the user's own code and of its data, as far as `fingerprint` has found them."""
        return []

    def return_range(self, step: int = 0) -> tuple[float, float] | None:
        """The least and the most that an episode can return from this step on, where that is known."""
        if self.reward_range is None or self.objective.until_absorption:
            return None
        low, high = self.reward_range
        weight = self.objective.total_weight(step)
        return low * weight, high * weight

    def observe(self, states: Array) -> Array:
        """The values of `variables`, of shape (variables, episodes)."""
        return states

    def terminal_rewards(self, states: Array) -> Array:
        """What each state is worth after the last decision of a finite horizon."""
        return np.zeros(states.shape[-1])

    def typical_states(self, draws: Draws) -> Array:
        """A state for each episode, spread as widely as the problem can manage."""
        return self.start(draws)

    def under(self, rule: Rule) -> "Problem":
        """The problem to simulate a rule on. It may end episodes in which the rule has nothing left to gain or lose."""
        return self

    def rules(self) -> Mapping[str, Rule]:
        """The fixed rules that a policy is compared with, the rule of thumb first."""
        return {}

    def describe_rule(self, name: str) -> str:
        """A fixed rule in words."""
        return self.rule_words.get(name, f"the fixed rule {name}")

    def idle_rule(self) -> Rule:
        """The action that the problem calls idle, and otherwise the first that is allowed. At sites, no treatment."""
        scores = np.full((len(self.actions.options), 1), -1, np.float32)
        if isinstance(self.actions, NamedActions) and self.actions.idle is not None:
            scores[self.actions.idle] = 0
        return lambda states: self.menu(states).best(scores.repeat(states.shape[-1], axis=1))

    def always_allows(self, option: int) -> bool:
        """Whether an action is known to be allowed in every state."""
        return False

    def states_from(self, values: Array) -> Array:
        """The inverse of `observe`, or `NoSuchStateError`."""
        for variable, row in zip(self.variables, values, strict=True):
            check_range(variable, row)
        return values

    def summary(self) -> str:
        """What was understood of the user's input."""
        return f"{len(self.variables)} state variables"


class FiniteProblem(Problem):
    """A simulator that can step from any of its states, though they may be too many to list."""

    labels: Sequence[str] | None = None  # the user's own name for each state

    @abstractmethod
    def too_large(self) -> str | None:
        """Why its states cannot be listed and solved for, if they cannot."""

    @abstractmethod
    def list_states(self) -> Array:
        """Every state, in the model's order, as one batch."""

    @abstractmethod
    def index(self, states: Array) -> Array:
        """The position of each state in `list_states()`."""

    @property
    @abstractmethod
    def pairs(self) -> Pairs: ...

    def start_distribution(self) -> Array:
        """By default, the shares of many sampled starts."""
        starts = self.index(self.start(Draws.for_episodes(0, Stream.MODEL, range(SAMPLED_STARTS))))
        return np.bincount(starts, minlength=self.pairs.n_states) / SAMPLED_STARTS

    def name_state(self, index: int) -> str:
        return name_state(index, self.labels)

    def describe_state(self, index: int) -> str:
        """By its variables."""
        return describe_state(self.variables, self.observe(self.list_states()[..., [index]])[:, 0])

    def state_columns(self) -> dict[str, Array]:
        """Each state's label and variables, as the user writes them."""
        values = self.observe(self.list_states())
        columns = {v.name: v.display(np.asarray(row)) for v, row in zip(self.variables, values, strict=True)}
        if self.labels is None or (len(columns) == 1 and as_labels(*columns.values()) == tuple(self.labels)):
            return columns
        return {"label" if "state" in columns else "state": np.array(self.labels, dtype=object)} | columns


class KnownProblem(FiniteProblem):
    """A problem whose exact dynamics are known."""

    def is_cheap(self) -> bool:
        """Whether an exact evaluation takes so little time that it can be done unasked."""
        return True

    @abstractmethod
    def start_distribution(self) -> Array: ...

    @abstractmethod
    def build_mdp(self) -> KnownMDP: ...

    @cached_property
    def mdp(self) -> KnownMDP:
        return self.build_mdp()

    @property
    def pairs(self) -> Pairs:
        return self.mdp


class ProblemSpec(ABC):
    """A model's constants, which can stand wherever a problem is asked for."""

    @abstractmethod
    def build(self) -> Problem: ...


def as_problem(problem: Problem | ProblemSpec) -> Problem:
    built = problem.build() if isinstance(problem, ProblemSpec) else problem
    if not isinstance(built, Problem):
        raise PolicySearchError(f"{problem!r} is not a problem; give one, such as ps.Wolves() or ps.from_files(...).")
    return built


def name_state(index: int, labels: Sequence[str] | None) -> str:
    """A state, for a message."""
    return f"state {index} (counting from 0)" if labels is None else f"state {labels[index]!r}"


def is_listable(problem: Problem) -> bool:
    return isinstance(problem, FiniteProblem) and not problem.too_large()


def require_listable(problem: Problem | ProblemSpec) -> FiniteProblem:
    problem = as_problem(problem)
    if not isinstance(problem, FiniteProblem):
        raise PolicySearchError(f"{problem.name} is a simulator whose states cannot be listed; use search or evaluate.")
    if reason := problem.too_large():
        raise PolicySearchError(reason)
    return problem


def require_known(problem: Problem | ProblemSpec) -> KnownProblem:
    if not isinstance(listable := require_listable(problem), KnownProblem):
        raise PolicySearchError(
            f"{listable.name} is a simulator, whose chances are not known; `policysearch estimate` makes a model of it."
        )
    return listable
