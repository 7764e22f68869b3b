"""A user's own simulator: a function for one step, or a class that steps a batch. See docs/own-simulators.md."""

import bisect
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from threading import local
from typing import Any

import numpy as np

from policysearch.core.actions import ActionMask, NamedActions
from policysearch.core.mdp import MAX_PAIRS, Pairs, first_pairs
from policysearch.core.objective import Objective
from policysearch.core.problem import Rule, Step
from policysearch.core.random import Draws
from policysearch.core.text import as_labels
from policysearch.core.variables import Variable, describe_state
from policysearch.digest import digest
from policysearch.errors import PolicySearchError
from policysearch.formats.labels import check_distinct
from policysearch.numerics.compute import Array
from policysearch.problems.simulator import base
from policysearch.problems.simulator.base import DeclaredSimulator, running_user_code
from policysearch.problems.simulator.one_step import OneStep
from policysearch.usercode.loading import explain_exception, resolve, seeded
from policysearch.usercode.sources import Sources

Code = str | Callable[..., Any]
BATCH_EFFORT, ONE_STEP_EFFORT = 10.0, 100.0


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
    """A problem from the code for one step.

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

    >>> def step(state, action, rng):
    ...     return {"deer": 1 if action == "cull" else min(2 * state["deer"], 8)}, state["deer"]
    >>> herd = from_simulator(step, {"deer": [0, 8]}, ["leave", "cull"], discount=1, horizon=3, start={"deer": 1})
    >>> ps.evaluate(herd, episodes=2).value  # under its first action: 1 + 2 + 4
    7.0
    """
    objective = Objective.of(discount, horizon)
    has_variables = isinstance(variables, Mapping) and variables
    has_actions = isinstance(actions, list | tuple | range) and actions
    if not has_variables or not has_actions:
        raise PolicySearchError("Give problem.variables, as {name: [low, high], ...}, and problem.actions, as [a, b].")
    names = as_labels(actions)
    check_distinct(names, "action")
    described = base.declared_variables(variables)
    target: Any = resolve(code, "problem.code") if isinstance(code, str) else code
    rule = resolve(allowed, "problem.allowed") if isinstance(allowed, str) else allowed
    sources = Sources(*filter(None, (target, rule)), settings=constants)
    settings = digest(sorted(constants.items()), variables, actions)  # before the code can change them
    try:
        if inspect.isclass(target):
            with sources.watching(), seeded(0):
                model = target(**constants)
            if rule or not hasattr(model, "step"):
                raise TypeError("a class needs a method step, and forbids actions by its own method allowed")
        else:
            inspect.signature(target).bind("state", "action", "rng", **constants)
            model = OneStep(partial(target, **constants), rule, described, variables, actions)
    except Exception as error:
        raise PolicySearchError(
            f"Cannot use {getattr(target, '__name__', code)} as a simulator ({explain_exception(error)}); give a "
            "function step(state, action, rng) or a class, with an argument for each of your own settings."
        ) from error
    return Simulator(
        name=name or base.module_name(target),
        model=model,
        variables=described,
        actions=NamedActions.declared(names, idle_action, action_amounts),
        objective=objective,
        first_state={} if start is None else start,
        reward_range=base.declared_reward_range(reward_range),
        effort=BATCH_EFFORT if inspect.isclass(target) else ONE_STEP_EFFORT,
        sources=sources,
        settings=settings,
    )


@dataclass(eq=False, kw_only=True)
class Simulator(DeclaredSimulator):
    """It checks all that the user's code returns, and calls that from one thread at a time, on copies."""

    name: str
    model: Any  # the user's object, or their function as a `OneStep`
    variables: tuple[Variable, ...]
    actions: NamedActions
    objective: Objective
    first_state: Mapping[str, Any]
    reward_range: tuple[float, float] | None
    effort: float
    sources: Sources
    settings: str  # a digest of those that are passed to the user's code

    def __post_init__(self) -> None:
        base.check_start_names(self.first_state, self.variables)
        self._first = np.full((len(self.variables), 1), np.nan)  # which stands for a uniform start
        for row, variable in enumerate(self.variables):
            if variable.name in self.first_state:
                self._first[row] = base.start_value(variable, self.first_state[variable.name])
        self._allows_all = getattr(self.model, "allowed", None) is None
        self._latest = local()  # each thread's last states and what they allow, which the check of actions asks again
        self.rule_words = {"first_action": "take the first action that is allowed", "do_nothing": "do nothing"}

    # Dynamics

    def start(self, draws: Draws) -> Array:
        if not hasattr(self.model, "start"):
            return np.where(np.isnan(self._first), self.typical_states(draws), self._first)
        shape = len(self.variables), len(draws)
        states = self._call("start", lambda: _shaped(self.model.start(draws), shape, float, "states"), draws.seed())
        if fault := self._state_fault(states):
            raise PolicySearchError(f"The start of {self.name} {fault[1]}.")
        return states

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        unused_draws = Draws(draws.keys, draws.counter)
        try:
            with running_user_code(draws.seed()):
                step = self._step(states, actions, draws)
        except Exception as error:
            episode = getattr(error, "episode", None)
            if episode is None:
                episode = self._first_failing(states, actions, unused_draws)
            raise self._error(states, actions, episode, f"raised {explain_exception(error)}; mend it") from error
        if fault := self._state_fault(step.states) or self.reward_fault(step.rewards):
            raise self._error(states, actions, *fault)
        return step

    def _step(self, states: Array, actions: Array, draws: Draws) -> Step:
        result = self.model.step(states.copy(), actions.copy(), draws)
        if not isinstance(result, tuple) or len(result) not in (2, 3):
            raise TypeError("step must return (states, rewards) or (states, rewards, ended)")
        return Step(
            terminated=_shaped(result[2], actions.shape, bool, "endings") if len(result) == 3 else None,
            states=_shaped(result[0], states.shape, float, "states"),
            rewards=_shaped(result[1], actions.shape, float, "rewards"),
        )

    def _first_failing(self, states: Array, actions: Array, draws: Draws) -> int:
        """The first episode without which the batch does not fail. The batch's start keeps its random numbers."""

        def fails(count: int) -> bool:
            try:
                with running_user_code(draws.seed()):
                    self._step(states[:, :count], actions[:count], draws.select(slice(count)))
            except Exception:
                return True
            return False

        return bisect.bisect_left(range(1, len(actions)), True, key=fails)

    def _state_fault(self, states: Array) -> tuple[int, str] | None:
        """The first episode whose state cannot be right, and what to say of it."""
        impossible = [base.is_impossible(v, row) for v, row in zip(self.variables, states, strict=True)]
        if not np.any(impossible):
            return None
        episode, row = np.argwhere(np.transpose(impossible))[0]
        return int(episode), base.explain_impossible(self.variables[row], states[row, episode])

    def _error(self, states: Array, actions: Array, episode: int, fault: str) -> PolicySearchError:
        state = describe_state(self.variables, states[:, episode])
        action = self.actions.label(actions[episode])
        return PolicySearchError(f"For the action {action!r} where {state}, the step of {self.name} {fault}.")

    def _call(self, method: str, call: Callable[[], Any], seed: int | None = None) -> Any:
        try:
            with running_user_code(seed):
                return call()
        except Exception as error:
            raise PolicySearchError(
                f"The {method} of {self.name} raised {explain_exception(error)}; mend it."
            ) from error

    # Actions

    def menu(self, states: Array) -> ActionMask:
        shape = len(self.actions.names), states.shape[1]
        if self._allows_all:
            return ActionMask(np.ones(shape, bool))
        allowed = self._call("allowed", lambda: _shaped(self.model.allowed(states.copy()), shape, bool, "a mask"))
        has_action = allowed.any(axis=0)
        if not has_action.all():
            state = describe_state(self.variables, states[:, has_action.argmin()])
            raise PolicySearchError(f"{self.name} allows no action where {state}; allow at least one in every state.")
        self._latest.states = states.copy()
        self._latest.menu = ActionMask(allowed.copy())
        return ActionMask(allowed)

    def permits(self, states: Array, actions: Array) -> Array:
        if self._allows_all:
            return actions.view(np.uint32) < len(self.actions.names)
        if np.array_equal(getattr(self._latest, "states", ()), states):
            return self._latest.menu.permits(actions)
        return self.menu(states).permits(actions)

    def always_allows(self, option: int) -> bool:
        return self._allows_all

    def rules(self) -> Mapping[str, Rule]:
        order = -np.arange(len(self.actions.names), dtype=np.float32)[:, None]
        rules = {"first_action": lambda states: self.menu(states).best(order.repeat(states.shape[1], axis=1))}
        if self.actions.idle not in (None, 0):
            return rules | {"do_nothing": self.idle_rule()}
        return rules

    def has_too_many_pairs(self, states: int) -> bool:
        return states * len(self.actions.names) > MAX_PAIRS

    @cached_property
    def pairs(self) -> Pairs:
        allowed = self.menu(self.list_states()).allowed.T
        states, actions = np.nonzero(allowed)
        return Pairs(first_pairs(states, len(allowed)), actions.astype(np.int32))

    # Identity and presentation

    def definition(self) -> Sequence[object]:
        return self.settings, self._discrete, self.actions, self._first, self.objective, self.reward_range

    def summary(self) -> str:
        return f"a simulator with {self.count_states()} states and {len(self.actions.names):,} actions"


def _shaped(values: Any, shape: tuple[int, ...], kind: type, what: str) -> Array:
    """A single number stands for all, and a single variable's row for its table."""
    array: Array = np.asarray(values, kind)
    one_row = shape[1:] if shape[0] == 1 else shape
    if array.shape not in ((), shape, one_row):
        raise ValueError(f"it returned {what} of shape {array.shape}, not {shape}")
    return np.broadcast_to(array, shape).copy()
