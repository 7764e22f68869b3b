"""A problem given by a sparse transition matrix. A batch of states is an int32 array of their indices."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from policysearch.core.actions import ActionMask, NamedActions
from policysearch.core.end_components import EndComponents, EndlessError
from policysearch.core.mdp import TabularMDP
from policysearch.core.objective import Objective
from policysearch.core.problem import KnownProblem, Rule, Step
from policysearch.core.random import Draws
from policysearch.core.variables import NoSuchStateError, Variable, check_range, describe_state
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array, kernel
from policysearch.numerics.selection import is_allowed


@dataclass(eq=False, kw_only=True)
class TabularProblem(KnownProblem):
    name: str
    model: TabularMDP
    objective: Objective
    actions: NamedActions
    variables: tuple[Variable, ...]
    values: Array  # (variables, states)
    start_chances: Array
    labels: Sequence[str] | None = None
    terminal: Array | None = None  # what each state is worth at the horizon
    outcome_rewards: Array | None = None  # of each entry of the matrix, where they depend on the next state
    fixed_rules: Mapping[str, Array] = field(default_factory=dict)  # each rule's action in every state
    estimated: bool = False
    origin: object = field(default=None, init=False)  # the settings that the numbers were computed from, if they were
    notes: tuple[str, ...] = ()  # how the user's input was understood

    def __post_init__(self) -> None:
        paid = self.model.rewards if self.outcome_rewards is None else self.outcome_rewards
        self.reward_range = float(paid.min()), float(paid.max())
        self.effort = max(1.0, len(self.actions.names) * (len(self.variables) + 2) / 100)
        self.ended = self._find_ends() if self.objective.until_absorption else None
        if self.terminal is not None and self.terminal.any() and not self.objective.horizon:
            raise PolicySearchError(
                "A terminal reward needs a last year; set problem.horizon, or leave the reward out."
            )
        self.fixed_rules = {name: self._check_rule(name, rule) for name, rule in self.fixed_rules.items()}

    def _find_ends(self) -> Array:
        endings = EndComponents(self.model)
        if endings.endless.any():
            raise EndlessError.of(f"from {self.name_state(int(endings.endless.argmax()))}")
        return endings.ended

    def _check_rule(self, name: str, rule: Array) -> Array:
        actions = np.asarray(rule)
        if actions.shape not in ((), (self.model.n_states,)) or actions.dtype.kind not in "iub":
            raise PolicySearchError(f"The rule {name} must be the index of an action, or one for each state.")
        actions = np.broadcast_to(actions, self.model.n_states).astype(np.int32)
        if (forbidden := self.model.find(self.list_states(), actions) < 0).any():
            state = self.name_state(int(forbidden.argmax()))
            raise PolicySearchError(f"The rule {name} has no allowed action in {state}; give it one.")
        return actions

    def under(self, rule: Rule) -> "TabularProblem":
        if self.ended is None:
            return self
        narrowed = copy.copy(self)
        narrowed.ended = EndComponents(
            self.model.follow(self._pairs(self.list_states(), rule(self.list_states())))
        ).ended
        return narrowed

    @cached_property
    def allowed(self) -> Array:
        allowed = np.zeros((len(self.actions.names), self.model.n_states), bool)
        allowed[self.model.actions, self.model.states] = True
        return allowed

    @cached_property
    def _cumulative(self) -> Array:
        return _accumulate(self.model.transitions.indptr, self.model.transitions.data)

    @cached_property
    def _cumulative_start(self) -> Array:
        return self.start_chances.cumsum()

    def start(self, draws: Draws) -> Array:
        chances = self._cumulative_start
        return np.searchsorted(chances, draws.uniform()[0] * chances[-1]).astype(np.int32)

    def typical_states(self, draws: Draws) -> Array:
        return (draws.uniform()[0] * self.model.n_states).astype(np.int32)

    def tabulated_states(self) -> Array:
        return self.list_states()

    def _pairs(self, states: Array, actions: Array) -> Array:
        pairs = self.model.find(states, actions)
        if pairs.min() < 0:
            at = pairs.argmin()
            raise PolicySearchError(
                f"Action number {actions[at]} is not allowed in {self.name_state(states[at])}; let the policy choose "
                "through problem.menu(states)."
            )
        return pairs

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        pairs, matrix = self._pairs(states, actions), self.model.transitions
        outcomes = _pick(matrix.indptr, self._cumulative, pairs, draws.uniform()[0])
        rewards = self.model.rewards[pairs] if self.outcome_rewards is None else self.outcome_rewards[outcomes]
        after = matrix.indices[outcomes].astype(np.int32, copy=False)
        return Step(after, rewards, None if self.ended is None else self.ended[after])

    def terminal_rewards(self, states: Array) -> Array:
        return np.zeros(len(states)) if self.terminal is None else self.terminal[states]

    def menu(self, states: Array) -> ActionMask:
        return ActionMask(self.allowed.take(states, axis=1))

    def permits(self, states: Array, actions: Array) -> Array:
        return is_allowed(self.allowed, actions, states)

    def always_allows(self, option: int) -> bool:
        return bool(self.allowed[option].all())

    def return_range(self, step: int = 0) -> tuple[float, float] | None:
        if (limits := super().return_range(step)) is None or self.terminal is None:
            return limits
        weight = self.objective.discount ** ((self.objective.horizon or step) - step)
        return limits[0] + weight * float(self.terminal.min()), limits[1] + weight * float(self.terminal.max())

    def observe(self, states: Array) -> Array:
        return self.values.take(states, axis=1)

    def states_from(self, values: Array) -> Array:
        """A value counts as the nearest that its variable takes, so a state stands for its bin."""
        own, given = [], []
        for variable, listed, row in zip(self.variables, self.values, values, strict=True):
            levels, codes = np.unique(listed, return_inverse=True)
            halves = np.diff(levels) / 2 if len(levels) > 1 else np.zeros(1)
            check_range(replace(variable, whole=False), row, halves[0] * (variable.low != 0), halves[-1])
            own.append(codes)
            given.append(np.searchsorted(levels[:-1] + halves[: len(levels) - 1], row))
        numbers = np.unique(np.hstack([own, given]), axis=1, return_inverse=True)[1].ravel()
        listed, wanted = np.split(numbers, [self.model.n_states])
        if (matches := np.bincount(listed, minlength=numbers.max() + 1)[wanted] != 1).any():
            raise NoSuchStateError(
                matches,
                lambda e: (
                    f"no one state of the model has {describe_state(self.variables, values[:, e])}; correct "
                    "the values, or give the state's label in a column called state."
                ),
            )
        return np.argsort(listed)[np.searchsorted(np.sort(listed), wanted)].astype(np.int32)

    def rules(self) -> Mapping[str, Rule]:
        rules = dict(self.fixed_rules)
        if self.actions.idle is not None:
            idle = self.idle_rule()(self.list_states())
            if not any(np.array_equal(idle, actions) for actions in rules.values()):
                rules.setdefault("do_nothing", idle)
        return {name: actions.take for name, actions in rules.items()}

    def definition(self) -> Sequence[object]:
        return (self.origin,) if self.origin is not None else (self.structure(), self.numbers())

    def structure(self) -> tuple[object, ...]:
        """What defines the problem, apart from the floats of `numbers`."""
        pairs = self.model.first_pair.astype(np.int64), self.model.actions.astype(np.int32)
        variables = [(variable.name, variable.categories) for variable in self.variables]
        return pairs, self.objective, self.actions, variables, "\0".join(self.labels or ()), self.fixed_rules

    def numbers(self) -> list[Array]:
        matrix = self.model.transitions
        places = [matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)]
        rewards = self.model.rewards if self.outcome_rewards is None else self.outcome_rewards
        terminal = self.terminal_rewards(self.list_states())
        return [*places, matrix.data, rewards, self.start_chances, terminal, self.values]

    def summary(self) -> str:
        states, actions = self.model.n_states, len(self.actions.names)
        forbidden = states * actions - len(self.model.actions)
        sizes = f"{states:,} states, {actions:,} actions, {forbidden:,} forbidden pairs"
        return "; ".join([sizes, *["an estimated model"] * self.estimated, *self.notes])

    def too_large(self) -> str | None:
        return self.objective.too_long_for(self.model.n_states)

    def list_states(self) -> Array:
        return np.arange(self.model.n_states, dtype=np.int32)

    def index(self, states: Array) -> Array:
        return states

    def start_distribution(self) -> Array:
        return self.start_chances

    def build_mdp(self) -> TabularMDP:
        return self.model


@kernel
def _accumulate(first: Array, chances: Array) -> Array:
    cumulative = chances.copy()
    for row in range(len(first) - 1):
        for k in range(first[row] + 1, first[row + 1]):
            cumulative[k] += cumulative[k - 1]
    return cumulative


@kernel
def _pick(first: Array, cumulative: Array, rows: Array, uniforms: Array) -> Array:
    """For each row, the position in the matrix's data of the outcome that its uniform number falls on."""
    outcomes = np.empty(len(rows), np.int64)
    for e in range(len(rows)):
        low, count = np.int64(first[rows[e]]), np.int64(first[rows[e] + 1] - first[rows[e]])
        while count > 1:
            half = count >> 1
            low += half * (cumulative[low + half - 1] < uniforms[e])
            count -= half
        outcomes[e] = low
    return outcomes
