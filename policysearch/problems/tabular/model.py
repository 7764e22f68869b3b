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
from policysearch.problems.tabular.end_state import EPISODE


@dataclass(eq=False, kw_only=True)
class TabularProblem(KnownProblem):
    """A known MDP, held in full. `from_arrays`, `from_function` and `from_files` make one from a user's input.

    Attributes:
        values: (variables, states): what is observed in each state.
        start_chances: (states,).
        terminal: (states,): what each state is worth at the horizon.
        outcome_rewards: the reward of each entry of the transition matrix, where it depends on the next state.
        fixed_rules: each rule's action in every state.
        measures: the user's own, each an array (states,) or (states, actions).
        origin: the settings that the numbers were computed from, if they were. They then identify the problem.
        notes: how the user's input was understood.
        ended: (states,): where episodes end, if the objective runs until absorption. Otherwise None.
    """

    name: str
    model: TabularMDP
    objective: Objective
    actions: NamedActions
    variables: tuple[Variable, ...]
    values: Array
    start_chances: Array
    labels: Sequence[str] | None = None
    terminal: Array | None = None
    outcome_rewards: Array | None = None
    fixed_rules: Mapping[str, Array] = field(default_factory=dict)
    measures: Mapping[str, Array] = field(default_factory=dict)
    estimated: bool = False
    origin: object = field(default=None, init=False)
    notes: tuple[str, ...] = ()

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
        components = EndComponents(self.model)
        if components.endless.any():
            state = self.name_state(int(components.endless.argmax()))
            raise EndlessError.of(f"from {state}")
        return components.ended

    def _check_rule(self, name: str, rule: Array) -> Array:
        """A fixed rule's action in every state, each of which must be allowed."""
        actions = np.asarray(rule)
        if actions.shape not in ((), (self.model.n_states,)) or actions.dtype.kind not in "iub":
            raise PolicySearchError(f"The rule {name} must be the index of an action, or one for each state.")
        actions = np.broadcast_to(actions, self.model.n_states).astype(np.int32)
        forbidden = self.model.find(self.list_states(), actions) < 0
        if forbidden.any():
            state = self.name_state(int(forbidden.argmax()))
            raise PolicySearchError(f"The rule {name} has no allowed action in {state}; give it one.")
        return actions

    def aim_at_long_run(self) -> None:
        super().aim_at_long_run()
        self.ended = None
        self.terminal = None

    def under(self, rule: Rule) -> "TabularProblem":
        if self.ended is None or self.risk_event:  # the event may still come when the rewards have stopped
            return self
        states = self.list_states()
        chain = self.model.follow(self._pairs(states, rule(states)))
        narrowed = copy.copy(self)
        narrowed.ended = EndComponents(chain).ended
        return narrowed

    @cached_property
    def allowed(self) -> Array:
        """A boolean array (actions, states)."""
        allowed = np.zeros((len(self.actions.names), self.model.n_states), bool)
        allowed[self.model.actions, self.model.states] = True
        return allowed

    @cached_property
    def _cumulative(self) -> Array:
        return _row_cumsums(self.model.transitions.indptr, self.model.transitions.data)

    @cached_property
    def _cumulative_start(self) -> Array:
        return self.start_chances.cumsum()

    @property
    def luck_by_episode(self) -> bool:  # type: ignore[override]
        """Until absorption, where an episode ends depends on its policy, so policies cannot share a batch."""
        return not self.objective.until_absorption

    def start(self, draws: Draws) -> Array:
        chances = self._cumulative_start
        return np.searchsorted(chances, draws.uniform()[0] * chances[-1]).astype(np.int32)

    def typical_states(self, draws: Draws) -> Array:
        return (draws.uniform()[0] * self.model.n_states).astype(np.int32)

    def tabulated_states(self) -> Array:
        return self.list_states()

    def _pairs(self, states: Array, actions: Array) -> Array:
        """The number of each state-action pair, which is its row of the transition matrix."""
        pairs = self.model.find(states, actions)
        if pairs.min() < 0:
            first = pairs.argmin()
            raise PolicySearchError(
                f"Action number {actions[first]} is not allowed in {self.name_state(states[first])}; let the policy "
                "choose through problem.menu(states)."
            )
        return pairs

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        pairs = self._pairs(states, actions)
        matrix = self.model.transitions
        outcomes = _sample_entries(matrix.indptr, self._cumulative, pairs, draws.uniform()[0])
        rewards = self.model.rewards[pairs] if self.outcome_rewards is None else self.outcome_rewards[outcomes]
        after = matrix.indices[outcomes].astype(np.int32, copy=False)
        terminated = None if self.ended is None else self.ended[after]
        return Step(after, rewards, terminated)

    def terminal_rewards(self, states: Array) -> Array:
        return np.zeros(len(states)) if self.terminal is None else self.terminal[states]

    def menu(self, states: Array) -> ActionMask:
        return ActionMask(self.allowed.take(states, axis=1))

    def permits(self, states: Array, actions: Array) -> Array:
        return is_allowed(self.allowed, actions, states)

    def always_allows(self, option: int) -> bool:
        return bool(self.allowed[option].all())

    def return_range(self, step: int = 0) -> tuple[float, float] | None:
        limits = super().return_range(step)
        if limits is None or self.terminal is None:
            return limits
        low, high = limits
        steps_left = self.objective.horizon - step if self.objective.horizon else 0
        weight = self.objective.discount**steps_left
        return low + weight * float(self.terminal.min()), high + weight * float(self.terminal.max())

    def observe(self, states: Array) -> Array:
        return self.values.take(states, axis=1)

    def reveal(self, states: Array) -> Array:
        """The state in which episodes have ended does not say what became of the variables, so they are NaN there."""
        values = self.observe(states)
        if self.variables[-1] == EPISODE:
            values = values.astype(float)
            values[:-1, values[-1] == 1] = np.nan
        return values

    def state_measures(self, states: Array) -> Mapping[str, Array]:
        own = {name: table[states] for name, table in self.measures.items() if table.ndim == 1}
        return {**super().state_measures(states), **own}

    def action_measures(self, states: Array, actions: Array) -> Mapping[str, Array]:
        """The user's own take the place of the declared amount."""
        own = {name: table[states, actions] for name, table in self.measures.items() if table.ndim == 2}
        return own or super().action_measures(states, actions)

    @cached_property
    def certain_rewards(self) -> bool:  # type: ignore[override]
        if self.outcome_rewards is None:
            return True
        of_pairs = self.model.rewards.repeat(np.diff(self.model.transitions.indptr))
        return np.allclose(self.outcome_rewards, of_pairs, rtol=1e-12, atol=0)

    def one_step(self) -> TabularMDP:
        """A certain reward is taken as it was given, since its mean over the outcomes may be off by rounding."""
        if self.outcome_rewards is None or not self.certain_rewards:
            return self.model
        return self.model.with_rewards(self.outcome_rewards[self.model.transitions.indptr[:-1]])

    def states_from(self, values: Array) -> Array:
        """A value counts as the nearest that its variable takes, so a state stands for its bin."""
        listed_codes = []
        given_codes = []
        for variable, listed, given in zip(self.variables, self.values, values, strict=True):
            levels, codes = np.unique(listed, return_inverse=True)
            listed_codes.append(codes)
            given_codes.append(_nearest_levels(variable, levels, given))

        # Each distinct combination of levels gets a key, which the model's states and the given values share.
        _, keys = np.unique(np.hstack([listed_codes, given_codes]), axis=1, return_inverse=True)
        listed_keys, given_keys = np.split(keys.ravel(), [self.model.n_states])
        states_with_key = np.bincount(listed_keys, minlength=keys.max() + 1)
        unmatched = states_with_key[given_keys] != 1
        if unmatched.any():
            raise NoSuchStateError(
                unmatched,
                lambda e: (
                    f"no one state of the model has {describe_state(self.variables, values[:, e])}; correct "
                    "the values, or give the state's label in a column called state."
                ),
            )
        order = np.argsort(listed_keys)
        return order[np.searchsorted(listed_keys[order], given_keys)].astype(np.int32)

    def rules(self) -> Mapping[str, Rule]:
        """The fixed rules, and doing nothing unless one of them is that already."""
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
        return (
            pairs,
            self.objective,
            self.actions,
            variables,
            "\0".join(self.labels or ()),
            self.fixed_rules,
            list(self.measures),
        )

    def numbers(self) -> list[Array]:
        """The arrays that define the problem, with `structure`."""
        matrix = self.model.transitions
        indices = [matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)]
        rewards = self.model.rewards if self.outcome_rewards is None else self.outcome_rewards
        terminal = self.terminal_rewards(self.list_states())
        return [*indices, matrix.data, rewards, self.start_chances, terminal, self.values, *self.measures.values()]

    def summary(self) -> str:
        states = self.model.n_states
        actions = len(self.actions.names)
        forbidden = states * actions - len(self.model.actions)
        parts = [f"{states:,} states, {actions:,} actions, {forbidden:,} forbidden pairs"]
        if self.estimated:
            parts.append("an estimated model")
        return "; ".join([*parts, *self.notes])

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


def _nearest_levels(variable: Variable, levels: Array, values: Array) -> Array:
    """The position of the sorted level nearest to each value.

    A value may lie up to half a bin outside the levels, except below a variable that starts at 0.
    """
    half_gaps = np.diff(levels) / 2
    below = above = 0
    if len(half_gaps):
        below = 0 if variable.low == 0 else half_gaps[0]
        above = half_gaps[-1]
    check_range(replace(variable, whole=False), values, below, above)
    return np.searchsorted(levels[:-1] + half_gaps, values)


@kernel
def _row_cumsums(row_starts: Array, chances: Array) -> Array:
    """The running sum within each row of a sparse matrix."""
    cumulative = chances.copy()
    for row in range(len(row_starts) - 1):
        for k in range(row_starts[row] + 1, row_starts[row + 1]):
            cumulative[k] += cumulative[k - 1]
    return cumulative


@kernel
def _sample_entries(row_starts: Array, cumulative: Array, rows: Array, uniforms: Array) -> Array:
    """For each row, the position in the matrix's data of the outcome that its uniform number falls on.

    This is a binary search with no branch on the comparison, which the processor could not predict.
    """
    outcomes = np.empty(len(rows), np.int64)
    for e in range(len(rows)):
        low = np.int64(row_starts[rows[e]])
        count = np.int64(row_starts[rows[e] + 1] - row_starts[rows[e]])
        while count > 1:
            half = count >> 1
            low += half * (cumulative[low + half - 1] < uniforms[e])
            count -= half
        outcomes[e] = low
    return outcomes
