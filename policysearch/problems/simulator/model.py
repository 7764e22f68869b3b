"""A user's own simulator, from its code and the variables that they declare. See docs/own-simulators.md."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from policysearch.core.actions import ActionMask, AllowedActions, NamedActions
from policysearch.core.levers import Levers
from policysearch.core.mdp import MAX_PAIRS, Pairs, first_pairs
from policysearch.core.objective import Objective
from policysearch.core.problem import Rule, Step
from policysearch.core.random import Draws, Stream
from policysearch.core.text import as_labels, counted
from policysearch.core.variables import Variable, describe_state
from policysearch.digest import digest
from policysearch.errors import PolicySearchError, check_choice
from policysearch.formats.labels import check_distinct
from policysearch.numerics.compute import Array
from policysearch.problems.declared import check_yes_and_no, declared_value, describe_kinds, is_impossible
from policysearch.problems.fields import Actions, Fields
from policysearch.problems.simulator import base
from policysearch.problems.simulator.base import DeclaredSimulator
from policysearch.problems.simulator.code import Allowed, BatchObject, CodeFault, StepCode
from policysearch.problems.simulator.compiled import Compiled
from policysearch.problems.simulator.loading import Code, load_code
from policysearch.usercode.sources import Sources

TRIAL_EPISODES = 500
TRIAL_STEPS = 10


def from_simulator(
    code: Code,
    variables: Mapping[str, Sequence[Any]],
    actions: Sequence[Any] | Mapping[str, Sequence[Any]],
    discount: float,
    *,
    observed: Sequence[str] | None = None,
    measures: Sequence[str] | None = None,
    start: Mapping[str, Any] | None = None,
    allowed: Code | None = None,
    horizon: int | None = None,
    idle_action: Any = None,
    action_amounts: Sequence[float] | None = None,
    reward_range: Sequence[float] | None = None,
    compile: bool = False,
    name: str | None = None,
    **constants: Any,
) -> "Simulator":
    """A problem from the code for one step.

    Args:
        code: `step(state, action, rng)`, which gives (next state, reward) or (next state, reward, ended), with states
            as dicts. Or a class with `step(states, actions, draws)` for a batch, and optionally `allowed(states)` and
            `start(draws)`. Either may be named, as "module.name". An R function is named as "file.R:name".
        variables: for each, [low, high] or its categories. Limits without a decimal point make it a whole number.
        actions: a list to choose one from. Or levers, each written like a variable, whose settings come as a dict.
        observed: the variables that a policy may read. By default, all.
        measures: the names of more numbers that the step returns beside the variables, such as a catch.
        start: the first state. Variables that it leaves out are uniform.
        allowed: for a function and a list of actions, `allowed(state, action)`.
        idle_action: the action that does nothing. For levers, {name: setting}.
        action_amounts: how much each action of a list takes from the stock, for `Escapement`.
        reward_range: the least and the most that a step can pay. Intervals then allow for events that were never seen.
        compile: whether numba compiles the function.
        constants: passed to the function in every step, or to the class once.

    >>> def step(state, action, rng):
    ...     return {"deer": 1 if action == "cull" else min(2 * state["deer"], 8)}, state["deer"]
    >>> herd = from_simulator(step, {"deer": [0, 8]}, ["leave", "cull"], discount=1, horizon=3, start={"deer": 1})
    >>> ps.evaluate(herd, episodes=2).value  # under its first action: 1 + 2 + 4
    7.0
    """
    objective = Objective.of(discount, horizon)
    has_variables = isinstance(variables, Mapping) and variables
    has_actions = isinstance(actions, list | tuple | range | Mapping) and actions
    if not has_variables or not has_actions:
        raise PolicySearchError(
            "Give problem.variables, as {name: [low, high], ...}, and problem.actions, as [a, b] or "
            "{name: [low, high]}."
        )
    if not isinstance(compile, bool):
        raise PolicySearchError(f"problem.compile is {compile!r}; set it to true or false.")
    state = Fields(variables, "variables")
    seen = _observed_names(observed, state.names)
    given: Actions = Fields(actions, "actions") if isinstance(actions, Mapping) else list(actions)
    space = _action_space(given, idle_action, action_amounts)
    settings = digest(sorted(constants.items()), variables, actions, seen, compile)  # before the code can change them
    measured = base.declared_measures(measures, state.names)
    loaded = load_code(
        code, allowed, constants, state=state, measures=measured, observed=seen, actions=given, compiled=compile
    )
    choices = given.declared if isinstance(given, Fields) else {"problem.actions": given}
    check_yes_and_no(state.declared | choices, constants, loaded.sources.modules.values())
    return Simulator(
        name=name or loaded.name,
        code=loaded.step,
        allowed=loaded.allowed,
        state_variables=state.variables,
        observed_rows=[state.names.index(name) for name in seen],
        step_measures=measured,
        actions=space,
        objective=objective,
        first_state={} if start is None else start,
        reward_range=base.declared_reward_range(reward_range),
        sources=loaded.sources,
        settings=settings,
    )


def _observed_names(observed: Any, names: list[str]) -> list[str]:
    """In the order of the variables."""
    if observed is None:
        return names
    listed = [observed] if isinstance(observed, str) else observed
    if not isinstance(listed, list | tuple) or not listed:
        raise PolicySearchError(f"problem.observed is {observed!r}; list one or more of {', '.join(names)}.")
    listed = as_labels(listed)
    for name in listed:
        check_choice("variable, for problem.observed, called", name, names)
    return [name for name in names if name in listed]


def _action_space(actions: Actions, idle_action: Any, action_amounts: Any) -> NamedActions | Levers:
    if not isinstance(actions, Fields):
        names = as_labels(actions)
        check_distinct(names, "action")
        return NamedActions.declared(names, idle_action, action_amounts)
    if action_amounts is not None:
        raise PolicySearchError("problem.action_amounts is for a list of actions; leave it out for levers.")
    if idle_action is None:
        return Levers(actions.variables)
    if not isinstance(idle_action, Mapping) or set(idle_action) != set(actions.names):
        wanted = ", ".join(f"{name}: ..." for name in actions.names)
        raise PolicySearchError(f"problem.idle_action is {idle_action!r}; give each lever's setting, as {{{wanted}}}.")
    idle = [declared_value(lever, idle_action[lever.name], "problem.idle_action") for lever in actions.variables]
    levers = Levers(actions.variables, tuple(idle))
    if not levers.permits(levers.resting).all():
        raise PolicySearchError(f"problem.idle_action is {idle_action!r}; keep each lever within its limits.")
    return levers


def _measure_fault(step: Step) -> tuple[int, str] | None:
    """An episode whose measure cannot be right, and what to say of it."""
    for name, values in (step.measures or {}).items():
        is_finite = np.isfinite(values)
        if not is_finite.all():
            return int(is_finite.argmin()), f"gave no finite {name}; put that measure in the state that it returns"
    return None


@dataclass(eq=False, kw_only=True)
class Simulator(DeclaredSimulator):
    """It checks all that the user's code returns. A concealed state has NaN for each variable that is hidden."""

    name: str
    code: StepCode
    allowed: Allowed | None
    state_variables: tuple[Variable, ...]
    observed_rows: list[int]
    step_measures: tuple[str, ...]
    actions: NamedActions | Levers
    objective: Objective
    first_state: Mapping[str, Any]
    reward_range: tuple[float, float] | None
    sources: Sources
    settings: str  # a digest of those that are passed to the user's code

    def __post_init__(self) -> None:
        self.variables = tuple(self.state_variables[row] for row in self.observed_rows)
        self.hidden_state = len(self.variables) < len(self.state_variables)
        self.effort = self.code.effort
        self.least_batch = self.code.least_batch
        self.luck_by_episode = self.code.luck_by_episode
        self.in_processes = self.code.in_processes
        self.rule_words = {"first_action": "take the first action that is allowed", "do_nothing": "do nothing"}
        if self.allowed is None and not isinstance(self.actions, Levers):
            self.rule_words["first_action"] = f"always: {self.actions.names[0]}"
        self._latest = np.empty(0), ActionMask(np.empty(0))  # what the check of actions is about to ask again

        base.check_start_names(self.first_state, self.state_variables)
        self._first = np.full((len(self.state_variables), 1), np.nan)  # which stands for a uniform start
        for row, variable in enumerate(self.state_variables):
            if variable.name in self.first_state:
                self._first[row] = declared_value(variable, self.first_state[variable.name])
        if self.hidden_state and self.allowed and isinstance(self.code, BatchObject):
            self._check_allowed_reads_nothing_hidden(self.allowed)
        if isinstance(self.code, Compiled):
            self._compile(self.code)

    def _check_allowed_reads_nothing_hidden(self, allowed: Allowed) -> None:
        """A comparison with NaN is silently false, so a class's method is tried with the hidden values and without."""
        states = self.typical_states(Draws.for_episodes(0, Stream.MODEL, range(TRIAL_EPISODES)))
        if not np.array_equal(self._ask(allowed, states), self._ask(allowed, self.conceal(states))):
            raise PolicySearchError(
                f"What {self.name} allows depends on a hidden variable, which a policy could then read; let allowed "
                "use only problem.observed."
            )

    def _compile(self, code: Compiled) -> None:
        """It is tried along episodes under random actions, since the code may refuse states that none reaches."""
        draws = Draws.for_episodes(0, Stream.MODEL, range(TRIAL_EPISODES))
        states = self.start(draws)
        for tick in range(TRIAL_STEPS):
            actions = self.menu(states).best(2 * draws.uniform(len(self.actions.options)) - 1)
            step = self._step_by(code.plain, states, actions, draws.at(tick))
            goes_on = (np.arange(TRIAL_EPISODES) % TRIAL_STEPS > tick) & ~np.asarray(step.terminated)
            states = np.where(goes_on, step.states, states)
        try:
            code.check(self._with_room(states), actions)
        except CodeFault as fault:
            raise self._error(states, actions, fault.episode, str(fault)) from fault

    # Dynamics

    def start(self, draws: Draws) -> Array:
        try:
            states = self.code.start(draws)
        except CodeFault as fault:
            raise PolicySearchError(f"The start of {self.name} {fault}.") from fault
        if states is None:
            return np.where(np.isnan(self._first), self.typical_states(draws), self._first)
        if impossible := self._state_fault(states):
            raise PolicySearchError(f"The start of {self.name} {impossible[1]}.")
        return states

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        return self._step_by(self.code, states, actions, draws)

    def _step_by(self, code: StepCode, states: Array, actions: Array, draws: Draws) -> Step:
        try:
            step = code.step(self._with_room(states), actions, draws)
        except CodeFault as fault:
            raise self._error(states, actions, fault.episode, str(fault)) from fault
        if self.step_measures:
            measures = dict(zip(self.step_measures, step.states[len(states) :], strict=True))
            step = step._replace(states=step.states[: len(states)], measures=measures)
        if impossible := self._state_fault(step.states) or self.reward_fault(step.rewards) or _measure_fault(step):
            raise self._error(states, actions, *impossible)
        return step

    def _with_room(self, states: Array) -> Array:
        """With a row for each measure, which the code is to fill."""
        if not self.step_measures:
            return states
        return np.vstack([states, np.full((len(self.step_measures), states.shape[1]), np.nan)])

    def _state_fault(self, states: Array) -> tuple[int, str] | None:
        """An episode whose state cannot be right, and what to say of it."""
        for variable, values in zip(self.state_variables, states, strict=True):
            impossible = is_impossible(variable, values)
            if impossible.any():
                episode = int(impossible.argmax())
                return episode, base.explain_impossible(variable, values[episode])
        return None

    def _error(self, states: Array, actions: Array, episode: int | None, fault: str) -> PolicySearchError:
        if episode is None:
            return PolicySearchError(f"The step of {self.name} {fault}.")
        state = describe_state(self.state_variables, states[:, episode])
        action = self.actions.describe(actions[..., episode])
        return PolicySearchError(f"For the action {action!r} where {state}, the step of {self.name} {fault}.")

    # Observations

    def observe(self, states: Array) -> Array:
        return states[self.observed_rows] if self.hidden_state else states

    def conceal(self, states: Array) -> Array:
        return self._with_blanks(self.observe(states)) if self.hidden_state else states

    def states_from(self, values: Array) -> Array:
        return self._with_blanks(super().states_from(values))

    def _with_blanks(self, observed: Array) -> Array:
        states = np.full((len(self.state_variables), observed.shape[1]), np.nan)
        states[self.observed_rows] = observed
        return states

    # Actions

    def menu(self, states: Array) -> AllowedActions:
        if isinstance(self.actions, Levers):
            return self.actions
        return self._mask(states)

    def _mask(self, states: Array) -> ActionMask:
        if self.allowed is None:
            return ActionMask(np.ones((len(self.actions.options), states.shape[1]), bool))
        allowed = self._ask(self.allowed, self.conceal(states))
        has_action = allowed.any(axis=0)
        if not has_action.all():
            state = describe_state(self.variables, self.observe(states)[:, has_action.argmin()])
            raise PolicySearchError(f"{self.name} allows no action where {state}; allow at least one in every state.")
        self._latest = self.observe(states).copy(), ActionMask(allowed.copy())
        return ActionMask(allowed)

    def _ask(self, allowed: Allowed, states: Array) -> Array:
        try:
            return allowed(states)
        except CodeFault as fault:
            where = ""
            if fault.episode is not None:
                where = f", where {describe_state(self.variables, self.observe(states)[:, fault.episode])},"
            message = f"The allowed of {self.name}{where} {fault}."
            if self.hidden_state:
                message += " It is given only the variables in problem.observed."
            raise PolicySearchError(message) from fault

    def permits(self, states: Array, actions: Array) -> Array:
        if isinstance(self.actions, Levers):
            return self.actions.permits(actions)
        if self.allowed is None:
            return actions.view(np.uint32) < len(self.actions.names)
        observed, menu = self._latest
        if not np.array_equal(observed, self.observe(states)):
            menu = self._mask(states)
        return menu.permits(actions)

    def always_allows(self, option: int) -> bool:
        return self.allowed is None

    def rules(self) -> Mapping[str, Rule]:
        if isinstance(self.actions, Levers):
            return super().rules()
        order = -np.arange(len(self.actions.names), dtype=np.float32)[:, None]
        rules = {"first_action": lambda states: self.menu(states).best(order.repeat(states.shape[1], axis=1))}
        if self.actions.idle not in (None, 0):
            return rules | {"do_nothing": self.idle_rule()}
        return rules

    # Listing

    def too_large(self) -> str | None:
        if self.hidden_state:
            return f"{self.name} has hidden variables, which a table of its states would read; use search."
        if isinstance(self.actions, Levers):
            return f"The settings of the levers of {self.name} cannot be listed; use search or solve."
        return super().too_large()

    def has_too_many_pairs(self, states: int) -> bool:
        return states * len(self.actions.options) > MAX_PAIRS

    @cached_property
    def pairs(self) -> Pairs:
        allowed = self._mask(self.list_states()).allowed.T
        states, actions = np.nonzero(allowed)
        return Pairs(first_pairs(states, len(allowed)), actions.astype(np.int32))

    # Identity and presentation

    def definition(self) -> Sequence[object]:
        actions = astuple(self.actions)  # without what it has cached
        return (
            self.settings,
            self._discrete,
            actions,
            self._first,
            self.objective,
            self.reward_range,
            self.step_measures,
        )

    def summary(self) -> str:
        states = f"a simulator with {self.count_states()} states"
        if self.hidden_state:
            states += f", seen only through {', '.join(variable.name for variable in self.variables)},"
        if isinstance(self.actions, Levers):
            levers = self.actions.levers
            return f"{states} and {counted(len(levers), 'lever')} ({describe_kinds(levers)})"
        return f"{states} and {len(self.actions.names):,} actions"
