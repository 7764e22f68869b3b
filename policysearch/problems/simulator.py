"""A user's own simulator: a function for one step, or a class that steps a batch. See docs/own-simulators.md.

A batch of states is a float array (variables, episodes), with each category as its position in the list.
"""

import bisect
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from numbers import Real
from threading import Lock
from typing import Any

import numpy as np

from policysearch.core.code import code_digest, explain_exception, resolve
from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError
from policysearch.core.mdp import MAX_PAIRS, Pairs, first_pairs
from policysearch.core.menus import ActionMenu
from policysearch.core.objective import Objective
from policysearch.core.problem import FiniteProblem, Rule, Step, require_listable
from policysearch.core.random import Draws
from policysearch.core.spaces import NamedActions, Variable, as_labels, describe_state
from policysearch.problems.labels import check_distinct
from policysearch.problems.one_step import OneStep

Code = str | Callable[..., Any]
MOST_LISTED = 200_000


def from_simulator(
    code: Code,
    variables: Mapping[str, Sequence[Any]],
    actions: Sequence[Any],
    discount: float,
    *,
    start: Mapping[str, Any] | None = None,
    allowed: Code | None = None,
    horizon: int | None = None,
    name: str | None = None,
    **constants: Any,
) -> "Simulator":
    """
    Args:
        code: `step(state, action, rng)`, which gives (next state, reward) or (next state, reward, ended), with states
            as dicts. Or a class with `step(states, actions, draws)` for a batch, and optionally `allowed(states)` and
            `start(draws)`. Either may be named, as "module.name".
        variables: for each, [low, high] or its categories. Limits without a decimal point make it a whole number.
        start: the first state. Variables that it leaves out are uniform.
        allowed: for a function, `allowed(state, action)`.
        constants: passed to the function in every step, or to the class once.
    """
    objective = Objective(discount, horizon)
    if (
        not isinstance(variables, Mapping)
        or not variables
        or not isinstance(actions, list | tuple | range)
        or not actions
    ):
        raise PolicySearchError("Give problem.variables, as {name: [low, high], ...}, and problem.actions, as [a, b].")
    check_distinct(names := as_labels(actions), "action")
    described = tuple(_variable(str(key), values) for key, values in variables.items())
    target: Any = resolve(code, "problem.code") if isinstance(code, str) else code
    rule = resolve(allowed, "problem.allowed") if isinstance(allowed, str) else allowed
    try:
        if inspect.isclass(target):
            model, effort = target(**constants), 10.0
            if rule or not hasattr(model, "step"):
                raise TypeError("a class needs a method step, and forbids actions by its own method allowed")
        else:
            inspect.signature(target).bind("state", "action", "rng", **constants)
            model, effort = OneStep(partial(target, **constants), rule, described, variables, actions), 100.0
    except Exception as error:
        raise PolicySearchError(
            f"Cannot use {getattr(target, '__name__', code)} as a simulator ({explain_exception(error)}); give a "
            "function step(state, action, rng) or a class, with an argument for each of your own settings."
        ) from error
    source = code_digest(target), rule and code_digest(rule), sorted(constants.items())
    title = name or str(target.__module__).rpartition(".")[2].strip("_")
    return Simulator(title, model, described, NamedActions(names), objective, start or {}, effort, source)


def _variable(name: str, values: Any) -> Variable:
    if not isinstance(values, list | tuple) or not values:
        raise PolicySearchError(f"problem.variables.{name} is {values!r}; give [low, high], or a list of categories.")
    if len(values) != 2 or not all(isinstance(x, Real) and not isinstance(x, bool) for x in values):
        check_distinct(categories := as_labels(values), f"{name} value")
        return Variable.categorical(name, categories)
    if not -math.inf < values[0] <= values[1] < math.inf:
        raise PolicySearchError(f"problem.variables.{name} is {list(values)}; give finite limits, the lower first.")
    return Variable(name, values[0], values[1], whole=all(isinstance(x, int | np.integer) for x in values))


class Simulator(FiniteProblem):
    """It checks all that the user's code returns, and calls that from one thread at a time, on copies."""

    actions: NamedActions

    def __init__(
        self,
        name: str,
        model: Any,
        variables: tuple[Variable, ...],
        actions: NamedActions,
        objective: Objective,
        start: Mapping[str, Any],
        effort: float,
        source: object,
    ) -> None:
        self.name, self.model, self.variables, self.actions, self.objective = name, model, variables, actions, objective
        self.effort, self.source, self.reward_bound, self._lock = effort, source, 0.0, Lock()
        self._low, self._high = np.array([(v.low, v.high) for v in variables], float).T[..., None]
        self._counted = np.array([v.whole or bool(v.categories) for v in variables])[:, None]
        self._first = self._read_start(start)

    def _read_start(self, start: Mapping[str, Any]) -> Array:
        names = [variable.name for variable in self.variables]
        if not isinstance(start, Mapping) or set(start) - set(names):
            raise PolicySearchError(
                f"problem.start is {start!r}; give {{name: value, ...}} for any of {', '.join(names)}."
            )
        first = np.full((len(names), 1), np.nan)
        for name, value in start.items():
            row, (label,) = names.index(name), as_labels([value])
            if categories := self.variables[row].categories:
                value = categories.index(label) if label in categories else None
            if not isinstance(value, Real) or self._outside(np.full(first.shape, value))[row, 0]:
                raise PolicySearchError(f"problem.start.{name} is {label}; give it one of that variable's values.")
            first[row] = value
        return first

    def _outside(self, states: Array) -> Array:
        """A continuous variable may pass its limits, which only set its scale."""
        wrong = (states < self._low) | (states > self._high) | (states != np.round(states))
        return ~np.isfinite(states) | (self._counted & wrong)

    def typical_states(self, draws: Draws) -> Array:
        states = self._low + draws.uniform(len(self.variables)) * (self._high - self._low + self._counted)
        return np.where(self._counted, np.floor(states), states)

    def start(self, draws: Draws) -> Array:
        if not hasattr(self.model, "start"):
            return np.where(np.isnan(self._first), self.typical_states(draws), self._first)
        shape = len(self.variables), len(draws)
        states = self._call("start", lambda: _shaped(self.model.start(draws), shape, float, "states"))
        if (outside := self._outside(states)).any():
            raise PolicySearchError(f"The start of {self.name} {self._misfit(states, outside)}.")
        return states

    def _call(self, method: str, call: Callable[[], Any]) -> Any:
        try:
            with self._lock, np.errstate(all="ignore"):
                return call()
        except Exception as error:
            raise PolicySearchError(
                f"The {method} of {self.name} raised {explain_exception(error)}; mend it."
            ) from error

    def menu(self, states: Array) -> ActionMenu:
        shape = len(self.actions.names), states.shape[1]
        if getattr(self.model, "allowed", None) is None:
            return ActionMenu(np.ones(shape, bool))
        allowed = self._call("allowed", lambda: _shaped(self.model.allowed(states.copy()), shape, bool, "a mask"))
        if not (free := allowed.any(axis=0)).all():
            state = describe_state(self.variables, states[:, free.argmin()])
            raise PolicySearchError(f"{self.name} allows no action where {state}; allow at least one in every state.")
        return ActionMenu(allowed)

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        counter = draws.counter
        try:
            with self._lock, np.errstate(all="ignore"):
                step = self._step(states, actions, draws)
                self.reward_bound = max(self.reward_bound, float(np.abs(step.rewards).max()))
        except Exception as error:
            at = getattr(error, "episode", None)
            at = self._culprit(states, actions, Draws(draws.keys, counter)) if at is None else at
            raise self._fault(f"raised {explain_exception(error)}; mend it", states, actions, at) from error
        if (outside := self._outside(step.states)).any():
            raise self._fault(self._misfit(step.states, outside), states, actions, int(outside.any(axis=0).argmax()))
        if not (finite := np.isfinite(step.rewards)).all():
            at = int(finite.argmin())
            raise self._fault(f"returned the reward {step.rewards[at]}; make it a finite number", states, actions, at)
        return step

    def _step(self, states: Array, actions: Array, draws: Draws) -> Step:
        result = self.model.step(states.copy(), actions.copy(), draws)
        if not isinstance(result, tuple) or len(result) not in (2, 3):
            raise TypeError("step must return (states, rewards) or (states, rewards, ended)")
        ended = _shaped(result[2], actions.shape, bool, "endings") if len(result) == 3 else None
        return Step(
            _shaped(result[0], states.shape, float, "states"),
            _shaped(result[1], actions.shape, float, "rewards"),
            ended,
        )

    def _culprit(self, states: Array, actions: Array, draws: Draws) -> int:
        """The first episode without which the batch does not fail. The batch's start keeps its random numbers."""

        def fails(count: int) -> bool:
            try:
                with self._lock, np.errstate(all="ignore"):
                    self._step(states[:, :count], actions[:count], draws.select(slice(count)))
            except Exception:
                return True
            return False

        return bisect.bisect_left(range(1, len(actions)), True, key=fails)

    def _fault(self, what: str, states: Array, actions: Array, at: int) -> PolicySearchError:
        state, action = describe_state(self.variables, states[:, at]), self.actions.label(actions[at])
        return PolicySearchError(f"For the action {action!r} where {state}, the step of {self.name} {what}.")

    def _misfit(self, states: Array, outside: Array) -> str:
        at, row = np.argwhere(outside.T)[0]
        variable, value = self.variables[row], states[row, at]
        remedy = f"keep it a whole number from {variable.low:g} to {variable.high:g}, or change problem.variables"
        return f"returned {variable.name} = {value:g}; {remedy if np.isfinite(value) else 'make it a finite number'}"

    def rules(self) -> Mapping[str, Rule]:
        order = -np.arange(len(self.actions.names), dtype=np.float32)[:, None]
        return {"first_action": lambda states: self.menu(states).best(order.repeat(states.shape[1], axis=1))}

    def definition(self) -> Sequence[object]:
        return self.source, self.variables, self._counted, self.actions, self._first, self.objective

    def summary(self) -> str:
        states = f"{math.prod(self._sizes):,}" if self._counted.all() else "continuous"
        return f"a simulator with {states} states and {len(self.actions.names):,} actions"

    @property
    def _sizes(self) -> list[int]:
        return [int(variable.high - variable.low) + 1 for variable in self.variables]

    def too_large(self) -> str | None:
        if not self._counted.all():
            name = self.variables[self._counted.argmin()].name
            return f"The states of {self.name} cannot be listed, as {name!r} is continuous; round it, or use search."
        if (count := math.prod(self._sizes)) > MOST_LISTED or count * len(self.actions.names) > MAX_PAIRS:
            return (
                f"{self.name} has {count:,} states, and at most {MOST_LISTED:,} are listed; coarsen it, or use search."
            )
        return self.objective.too_long_for(count)

    def list_states(self) -> Array:
        require_listable(self)
        return np.indices(self._sizes).reshape(len(self.variables), -1) + self._low

    def index(self, states: Array) -> Array:
        return np.ravel_multi_index(tuple((states - self._low).astype(int)), self._sizes)

    @cached_property
    def pairs(self) -> Pairs:
        allowed = self.menu(self.list_states()).allowed.T
        states, actions = np.nonzero(allowed)
        return Pairs(first_pairs(states, len(allowed)), actions.astype(np.int32))


def _shaped(values: Any, shape: tuple[int, ...], kind: type, what: str) -> Array:
    """A single number stands for all, and a single variable's row for its table."""
    array: Array = np.asarray(values, kind)
    if array.shape not in ((), shape, shape[1:] if shape[0] == 1 else shape):
        raise ValueError(f"it returned {what} of shape {array.shape}, not {shape}")
    return np.broadcast_to(array, shape).copy()
