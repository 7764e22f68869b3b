"""From a simulator's settings to its code, in whichever form that was written."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.problems.fields import Actions, Fields
from policysearch.problems.simulator.code import Allowed, BatchObject, CodeFault, StepCode
from policysearch.problems.simulator.compiled import Compiled
from policysearch.problems.simulator.one_step import OneStep, allowed_by_function
from policysearch.problems.simulator.r_function import RFunction, RStep, allowed_by_r
from policysearch.usercode.loading import explain_exception, module_name, resolve, seeded
from policysearch.usercode.scripts import RName, find_r, is_r
from policysearch.usercode.sources import Sources

Code = str | Callable[..., Any]
MOST_COMBINATIONS = 100_000  # of discrete values, among which the distinct states of a batch are looked for


class LoadedCode(NamedTuple):
    name: str
    step: StepCode
    allowed: Allowed | None
    sources: Sources


def load_code(
    code: Code,
    allowed: Code | None,
    settings: Mapping[str, Any],
    *,
    state: Fields,
    measures: Sequence[str],
    observed: list[str],
    actions: Actions,
    compiled: bool,
) -> LoadedCode:
    """The step and any rule for what is allowed, with the files that they depend on."""
    target = _find(code, "problem.code")
    rule = allowed and _find(allowed, "problem.allowed")
    parts = [part.script if isinstance(part, RName) else part for part in (target, rule) if part]
    functions = [part.function for part in (target, rule) if isinstance(part, RName)]
    sources = Sources(*parts, *functions, settings=settings)
    if compiled and (isinstance(target, RName) or inspect.isclass(target)):
        raise PolicySearchError("Only a Python function for one step can be compiled; set problem.compile=false.")

    with sources.watching():
        step = _load_step(target, settings, state, measures, actions, compiled)
    has_method = isinstance(step, BatchObject) and getattr(step.model, "allowed", None) is not None
    name = target.script.path.stem if isinstance(target, RName) else module_name(target)
    if not rule and not has_method:
        return LoadedCode(name, step, None, sources)
    if isinstance(actions, Fields):
        raise PolicySearchError(
            "Levers may take any setting within their limits; remove allowed, and let the step cut an action down to "
            "what is possible, as min(quota, stock) does."
        )
    if not isinstance(step, BatchObject):
        return LoadedCode(name, step, _load_allowed(rule, state, observed, actions), sources)
    if rule:
        raise PolicySearchError("A class forbids actions by its own method allowed; set problem.allowed=null.")
    return LoadedCode(name, step, partial(step.allowed, len(actions)), sources)


def _find(code: Code, setting: str) -> Any:
    if not isinstance(code, str):
        return code
    return find_r(code, setting) if is_r(code) else resolve(code, setting)


def _load_step(
    target: Any,
    settings: Mapping[str, Any],
    variables: Fields,
    measures: Sequence[str],
    actions: Actions,
    compiled: bool,
) -> StepCode:
    """To the code, each measure is one more continuous variable, which it sets."""
    state = Fields(variables.declared | {name: [0.0, 1.0] for name in measures}, "variables")
    if isinstance(target, RName):
        return RStep(target, settings, state, actions)
    try:
        if not inspect.isclass(target):
            return (Compiled if compiled else OneStep)(target, settings, state, actions)
        with seeded(0):
            model = target(**settings)
        if not hasattr(model, "step"):
            raise TypeError("a class needs a method step")
        return BatchObject(model, len(variables.names))
    except PolicySearchError:
        raise
    except Exception as error:
        raise PolicySearchError(
            f"Cannot use {getattr(target, '__name__', target)} as a simulator ({explain_exception(error)}); give a "
            "function step(state, action, rng) or a class, with an argument for each of your own settings."
        ) from error


def _load_allowed(rule: Any, state: Fields, observed: list[str], actions: list[Any]) -> Allowed:
    """The function is given only what is observed, since a policy sees which actions are allowed."""
    seen = state.only(observed)
    if isinstance(rule, RName):
        ask = partial(allowed_by_r, RFunction(rule, {}, seen, actions, is_step=False), len(actions))
    else:
        ask = partial(allowed_by_function, rule, seen, actions)
    return partial(_ask_once_for_each_state, ask, seen, [state.names.index(name) for name in observed])


def _ask_once_for_each_state(ask: Allowed, seen: Fields, rows: list[int], states: Array) -> Array:
    """A batch holds the same few states many times over, if its variables are discrete."""
    values = states[rows]
    sizes = [int(field.high - field.low) + 1 if field.discrete else np.inf for field in seen.variables]
    if np.prod(sizes, dtype=float) > MOST_COMBINATIONS:
        return ask(values)
    codes = np.zeros(values.shape[1], np.intp)
    for field, size, row in zip(seen.variables, sizes, values, strict=True):
        codes = codes * int(size) + (row - field.low).astype(np.intp)
    example = np.full(int(np.prod(sizes)), -1)  # an episode that has each combination
    example[codes] = np.arange(len(codes))
    examples = example[example >= 0]
    try:
        answers = ask(values[:, examples])
    except CodeFault as fault:
        fault.episode = None if fault.episode is None else int(examples[fault.episode])
        raise
    column = np.cumsum(example >= 0) - 1
    return answers.take(column[codes], axis=1)
