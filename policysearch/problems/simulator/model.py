"""A user's own simulator: a function for one step, or a class that steps a batch. See docs/own-simulators.md.

A batch of states is a float array (variables, episodes), with each category as its position in the list.
"""

import bisect
import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from threading import local
from typing import Any

import numpy as np

from policysearch.core.mdp import MAX_PAIRS, Pairs, first_pairs
from policysearch.core.menus import ActionMask
from policysearch.core.objective import Objective
from policysearch.core.problem import FiniteProblem, Rule, Step, require_listable
from policysearch.core.random import Draws
from policysearch.core.spaces import NamedActions, Variable, as_labels, describe_state
from policysearch.digest import digest
from policysearch.errors import PolicySearchError, check_numbers
from policysearch.formats.labels import check_distinct
from policysearch.numerics.compute import Array
from policysearch.problems.own_code import OwnCode
from policysearch.problems.simulator.one_step import OneStep
from policysearch.usercode.loading import explain_exception, resolve, seeded, user_code_lock
from policysearch.usercode.sources import Sources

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
    idle_action: Any = None,
    action_amounts: Sequence[float] | None = None,
    reward_range: Sequence[float] | None = None,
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
        idle_action: the action that does nothing.
        action_amounts: how much each action takes from the stock, for `Escapement`.
        reward_range: the least and the most that a step can pay. Intervals then allow for events that were never seen.
        constants: passed to the function in every step, or to the class once.
    """
    objective = Objective.of(discount, horizon)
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
    sources = Sources(*filter(None, (target, rule)), settings=constants)
    settings = digest(sorted(constants.items()), variables, actions)  # before the code can change them
    try:
        if inspect.isclass(target):
            with sources.watching(), seeded(0):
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
    return Simulator(
        name=name or str(getattr(target, "func", target).__module__).rpartition(".")[2].strip("_"),
        model=model,
        variables=described,
        actions=NamedActions.declared(names, idle_action, action_amounts),
        objective=objective,
        first_state={} if start is None else start,
        reward_range=_reward_range(reward_range),
        effort=effort,
        sources=sources,
        settings=settings,
    )


def _reward_range(limits: Sequence[float] | None) -> tuple[float, float] | None:
    if limits is None:
        return None
    low, high = sorted(check_numbers("problem.reward_range", limits, 2))
    return low, high


def _variable(name: str, values: Any) -> Variable:
    if not isinstance(values, list | tuple) or not values:
        raise PolicySearchError(f"problem.variables.{name} is {values!r}; give [low, high], or a list of categories.")
    if len(values) != 2 or not all(isinstance(x, Real) and not isinstance(x, bool) for x in values):
        check_distinct(categories := as_labels(values), f"{name} value")
        return Variable.categorical(name, categories)
    if not -math.inf < values[0] <= values[1] < math.inf:
        raise PolicySearchError(f"problem.variables.{name} is {list(values)}; give finite limits, the lower first.")
    return Variable(name, values[0], values[1], whole=all(isinstance(x, int | np.integer) for x in values))


@dataclass(eq=False, kw_only=True)
class Simulator(OwnCode, FiniteProblem):
    """It checks all that the user's code returns, and calls that from one thread at a time, on copies."""

    name: str
    model: Any
    variables: tuple[Variable, ...]
    actions: NamedActions
    objective: Objective
    first_state: Mapping[str, Any]
    reward_range: tuple[float, float] | None
    effort: float
    sources: Sources
    settings: str  # a digest of those that are passed to the user's code

    def __post_init__(self) -> None:
        self._low, self._high = np.array([(v.low, v.high) for v in self.variables], float).T[..., None]
        self._counted = np.array([v.whole or bool(v.categories) for v in self.variables])[:, None]
        self._first = self._read_start(self.first_state)
        self._latest = local()  # each thread's last states and what they allow, which the check of actions asks again
        self.rule_words = {"first_action": "take the first action that is allowed", "do_nothing": "do nothing"}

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

    def states_from(self, values: Array) -> Array:
        """A continuous variable may pass its limits."""
        super().states_from(np.where(self._counted, values, values.clip(self._low, self._high)))
        return values

    def typical_states(self, draws: Draws) -> Array:
        states = self._low + draws.uniform(len(self.variables)) * (self._high - self._low + self._counted)
        return np.where(self._counted, np.floor(states), states)

    def start(self, draws: Draws) -> Array:
        if not hasattr(self.model, "start"):
            return np.where(np.isnan(self._first), self.typical_states(draws), self._first)
        shape = len(self.variables), len(draws)
        states = self._call("start", lambda: _shaped(self.model.start(draws), shape, float, "states"), draws.seed())
        if (outside := self._outside(states)).any():
            raise PolicySearchError(f"The start of {self.name} {self._misfit(states, outside)}.")
        return states

    def _call(self, method: str, call: Callable[[], Any], seed: int | None = None) -> Any:
        try:
            with _running(seed):
                return call()
        except Exception as error:
            raise PolicySearchError(
                f"The {method} of {self.name} raised {explain_exception(error)}; mend it."
            ) from error

    def menu(self, states: Array) -> ActionMask:
        shape = len(self.actions.names), states.shape[1]
        if getattr(self.model, "allowed", None) is None:
            return ActionMask(np.ones(shape, bool))
        allowed = self._call("allowed", lambda: _shaped(self.model.allowed(states.copy()), shape, bool, "a mask"))
        if not (free := allowed.any(axis=0)).all():
            state = describe_state(self.variables, states[:, free.argmin()])
            raise PolicySearchError(f"{self.name} allows no action where {state}; allow at least one in every state.")
        self._latest.menu = states.copy(), ActionMask(allowed.copy())
        return ActionMask(allowed)

    def permits(self, states: Array, actions: Array) -> Array:
        if getattr(self.model, "allowed", None) is None:
            return actions.view(np.uint32) < len(self.actions.names)
        latest = getattr(self._latest, "menu", None)
        return (latest[1] if latest and np.array_equal(latest[0], states) else self.menu(states)).permits(actions)

    def always_allows(self, option: int) -> bool:
        return getattr(self.model, "allowed", None) is None

    def return_range(self, step: int = 0) -> tuple[float, float] | None:
        """An episode may end at any step, after which it earns nothing."""
        if (limits := super().return_range(step)) is None:
            return None
        return min(limits[0], 0), max(limits[1], 0)

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        counter = draws.counter
        try:
            with _running(draws.seed()):
                step = self._step(states, actions, draws)
        except Exception as error:
            at = getattr(error, "episode", None)
            at = self._culprit(states, actions, Draws(draws.keys, counter)) if at is None else at
            raise self._fault(f"raised {explain_exception(error)}; mend it", states, actions, at) from error
        if (outside := self._outside(step.states)).any():
            raise self._fault(self._misfit(step.states, outside), states, actions, int(outside.any(axis=0).argmax()))
        if not (finite := np.isfinite(step.rewards)).all():
            at = int(finite.argmin())
            raise self._fault(f"returned the reward {step.rewards[at]}; make it a finite number", states, actions, at)
        low, high = self.reward_range or (-math.inf, math.inf)
        if step.rewards.min() < low or step.rewards.max() > high:
            at = int(((step.rewards < low) | (step.rewards > high)).argmax())
            raise self._fault(
                f"returned the reward {step.rewards[at]:g}; widen problem.reward_range", states, actions, at
            )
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
                with _running(draws.seed()):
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
        rules = {"first_action": lambda states: self.menu(states).best(order.repeat(states.shape[1], axis=1))}
        return rules | ({"do_nothing": self.idle_rule()} if self.actions.idle else {})

    def definition(self) -> Sequence[object]:
        return self.settings, self._counted, self.actions, self._first, self.objective, self.reward_range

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


@contextmanager
def _running(seed: int | None) -> Iterator[None]:
    """Seeding takes time, so code that should draw nothing gets no seed."""
    guard = user_code_lock if seed is None else seeded(seed)
    with guard, np.errstate(all="ignore"):
        yield


def _shaped(values: Any, shape: tuple[int, ...], kind: type, what: str) -> Array:
    """A single number stands for all, and a single variable's row for its table."""
    array: Array = np.asarray(values, kind)
    if array.shape not in ((), shape, shape[1:] if shape[0] == 1 else shape):
        raise ValueError(f"it returned {what} of shape {array.shape}, not {shape}")
    return np.broadcast_to(array, shape).copy()
