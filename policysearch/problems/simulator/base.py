"""What users' simulators share: settings that declare variables, and states that hold just those variables."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from policysearch.core.problem import FiniteProblem, require_listable
from policysearch.core.random import Draws
from policysearch.core.text import as_labels
from policysearch.core.variables import Variable, check_range
from policysearch.errors import PolicySearchError, check_numbers
from policysearch.formats.labels import check_distinct
from policysearch.numerics.compute import Array
from policysearch.problems.own_code import OwnCode
from policysearch.usercode.loading import seeded, user_code_lock

MOST_LISTED = 200_000  # states


class DeclaredSimulator(OwnCode, FiniteProblem):
    """A batch of states is a float array (variables, episodes), with each category as its position in the list.

    A continuous variable may pass its limits, which only set its scale. Where there is none, every combination of the
    variables' values is a state, and they are listed with the last variable changing fastest.

    Attributes:
        state_variables: all that a state holds, of which `variables` are observed.
    """

    state_variables: tuple[Variable, ...]
    in_processes = True

    def all_variables(self) -> Sequence[Variable]:
        return self.state_variables

    def reveal(self, states: Array) -> Array:
        return states

    @cached_property
    def _low(self) -> Array:
        return np.array([[variable.low] for variable in self.state_variables], float)

    @cached_property
    def _high(self) -> Array:
        return np.array([[variable.high] for variable in self.state_variables], float)

    @cached_property
    def _discrete(self) -> Array:
        return np.array([[variable.discrete] for variable in self.state_variables])

    @cached_property
    def _sizes(self) -> list[int]:
        """How many values each variable has, if it is discrete."""
        return [int(variable.high - variable.low) + 1 for variable in self.state_variables]

    def typical_states(self, draws: Draws) -> Array:
        """Uniform over the variables' ranges."""
        states = self._low + draws.uniform(len(self._low)) * (self._high - self._low + self._discrete)
        return np.where(self._discrete, np.floor(states), states)

    def states_from(self, values: Array) -> Array:
        for variable, row in zip(self.variables, values, strict=True):
            if variable.discrete:
                check_range(variable, row)
        return values

    def return_range(self, step: int = 0) -> tuple[float, float] | None:
        """An episode may end at any step, after which it earns nothing."""
        limits = super().return_range(step)
        return limits and (min(limits[0], 0), max(limits[1], 0))

    def count_states(self) -> str:
        """In words."""
        if not self._discrete.all():
            return "continuous"
        digits = sum(map(math.log10, self._sizes))
        return f"{math.prod(self._sizes):,}" if digits < 15 else f"about 10^{digits:.0f}"

    def too_large(self) -> str | None:
        if not self._discrete.all():
            name = self.state_variables[self._discrete.argmin()].name
            return f"The states of {self.name} cannot be listed, as {name!r} is continuous; use search or solve."
        count = math.prod(self._sizes)
        if count > MOST_LISTED:
            return (
                f"{self.name} has {self.count_states()} states, and at most {MOST_LISTED:,} are listed; coarsen it, or "
                "use search."
            )
        if self.has_too_many_pairs(count):
            return f"{self.name} has too many actions in its {count:,} states to list them; allow fewer, or use search."
        return self.objective.too_long_for(count)

    @abstractmethod
    def has_too_many_pairs(self, states: int) -> bool:
        """Whether the actions that so many states allow are too many to list."""

    def list_states(self) -> Array:
        require_listable(self)
        return np.array(np.unravel_index(np.arange(math.prod(self._sizes)), self._sizes)) + self._low

    def index(self, states: Array) -> Array:
        return np.ravel_multi_index(tuple((states - self._low).astype(int)), self._sizes)

    def reward_fault(self, rewards: Array) -> tuple[int, str] | None:
        """The first episode whose reward cannot be right, and what to say of it."""
        finite = np.isfinite(rewards)
        if not finite.all():
            episode = int(finite.argmin())
            return episode, f"returned the reward {rewards[episode]}; make it a finite number"
        if self.reward_range is None:
            return None
        outside = (rewards < self.reward_range[0]) | (rewards > self.reward_range[1])
        if not outside.any():
            return None
        episode = int(outside.argmax())
        return episode, f"returned the reward {rewards[episode]:g}; widen problem.reward_range"


@contextmanager
def running_user_code(seed: int | None) -> Iterator[None]:
    """On one thread at a time. Seeding takes time, so code that should draw nothing gets no seed."""
    guard = user_code_lock if seed is None else seeded(seed)
    with guard, np.errstate(all="ignore"):
        yield


def declared_reward_range(limits: Sequence[float] | None) -> tuple[float, float] | None:
    if limits is None:
        return None
    low, high = sorted(check_numbers("problem.reward_range", limits, 2))
    return low, high


def declared_measures(measures: Any, variables: Iterable[str]) -> tuple[str, ...]:
    """The names in `problem.measures`."""
    listed = [measures] if isinstance(measures, str) else measures or []
    if not isinstance(listed, list | tuple):
        raise PolicySearchError(f"problem.measures is {measures!r}; list their names, as [catch, cost].")
    names = as_labels(listed)
    check_distinct([*variables, "reward", *names] if names else (), "variable or measure")
    return names


def check_start_names(start: Any, variables: Sequence[Variable]) -> None:
    names = [variable.name for variable in variables]
    if not isinstance(start, Mapping) or set(start) - set(names):
        raise PolicySearchError(f"problem.start is {start!r}; give {{name: value, ...}} for any of {', '.join(names)}.")


def explain_impossible(variable: Variable, value: float, where: str = "") -> str:
    """What to say of code that returned such a value."""
    remedy = f"keep it a whole number from {variable.low:g} to {variable.high:g}, or change problem.variables"
    if variable.whole and variable.low < value < variable.high:
        remedy += f" to [{variable.low:.1f}, {variable.high:.1f}] for a continuous one"
    return f"returned {variable.name} = {value:g}{where}; {remedy if np.isfinite(value) else 'make it a finite number'}"
