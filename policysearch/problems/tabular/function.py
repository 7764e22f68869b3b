"""A problem from a function that lists the outcomes of an action in a state."""

import inspect
from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.mdp import check_size
from policysearch.core.objective import Objective
from policysearch.core.text import as_labels
from policysearch.digest import captured_digest, digest, rounded
from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.labels import check_distinct
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.rewards import outcome_rewards

Outcomes = Callable[[Any, Any], Iterable[tuple[float, Any, float]] | None]
MAX_STATES = 2_000_000
COMPUTED_BITS = 22  # of an outcome, in the identity; processors may compute the last ones differently


def from_function(
    outcomes: Outcomes,
    actions: Iterable[Any],
    discount: float,
    *,
    states: Iterable[Hashable] | None = None,
    start: Hashable | None = None,
    variables: Sequence[str] | None = None,
    horizon: int | None = None,
    terminal_reward: Callable[[Any], float] | None = None,
    rules: Mapping[str, Callable[[Any], Any]] | None = None,
    measures: Mapping[str, Callable[..., float]] | None = None,
    idle_action: Any = None,
    action_amounts: Sequence[float] | None = None,
    name: str = "model",
) -> TabularProblem:
    """A known MDP from a function that lists the outcomes of each action in each state.

    Args:
        outcomes: given a state and an action, yields (probability, next state, reward), or nothing if the
            action is forbidden there. Repeated next states add up.
        actions: the values that `outcomes` is given as its action.
        states: numbers, strings or tuples. By default, those that can be reached from `start`.
        start: the first state. By default, any of `states` with equal chances.
        variables: names for the parts of a state. Named tuples bring their own.
        terminal_reward: given a state, what it is worth after the last of `horizon` decisions.
        rules: fixed rules to compare with, each a function from a state to an action.
        measures: what else to follow or limit, each a function of a state, or of a state and an allowed action.
        discount, horizon, idle_action, action_amounts, name: as for `from_arrays`.

    A stock of up to two fish grows by one if it is left, and a harvest takes all of it:

    >>> def outcomes(stock, action):
    ...     if action == "leave":
    ...         yield 1.0, min(stock + 1, 2), 0.0
    ...     elif stock > 0:
    ...         yield 1.0, 0, stock
    >>> pond = ps.from_function(outcomes, ["leave", "harvest"], discount=0.5, start=0)
    >>> pond.mdp.n_states
    3
    >>> round(ps.solve(pond).value, 3)
    0.667
    """
    Objective.of(discount, horizon)  # refuse a wrong objective before the slow part
    if states is None and start is None:
        raise PolicySearchError("Give the states, or a start from which to find them.")
    state_list = [start] if states is None else list(islice(states, MAX_STATES + 1))
    action_list = list(actions)
    if not state_list or not action_list or (start is not None and start not in state_list):
        raise PolicySearchError("Give at least one state and one action, and a start that is among the states.")
    code_digest = captured_digest(outcomes, terminal_reward)
    transitions, entry_rewards = _explore(outcomes, state_list, action_list, growing=states is None)

    terminal_rewards = terminal_reward and [terminal_reward(state) for state in state_list]
    start_chances = None
    if start is not None:
        start_chances = np.zeros(len(state_list))
        start_chances[state_list.index(start)] = 1
    problem = from_arrays(
        transitions,
        outcome_rewards(transitions, entry_rewards),
        discount,
        horizon=horizon,
        terminal_rewards=terminal_rewards,
        states=_state_table(state_list, variables),
        actions=action_list,
        start=start_chances,
        rules=_tabulate_rules(rules or {}, state_list, action_list),
        measures=_tabulate_measures(measures or {}, state_list, action_list, transitions),
        idle_action=idle_action,
        action_amounts=action_amounts,
        name=name,
    )
    computed = [part if part.dtype.kind == "i" else rounded(part, COMPUTED_BITS) for part in problem.numbers()]
    problem.origin = digest(code_digest, problem.structure(), computed)
    return problem


def _explore(outcomes: Outcomes, states: list[Any], actions: list[Any], growing: bool) -> tuple[Entries, Array]:
    """Call `outcomes` for every state and action, and return the transitions and the reward of each of their entries.

    If `growing`, new states are appended to `states` as they turn up, and are explored in their turn.
    """
    index = {state: i for i, state in enumerate(states)}
    # Typed arrays take a fraction of the memory of lists.
    coords = array("i")  # the state, action and next state of each entry
    numbers = array("d")  # the probability and reward of each entry
    for s, state in enumerate(states):
        if len(states) > MAX_STATES:
            raise PolicySearchError(f"The model has over {MAX_STATES:,} states; cap the variables that keep growing.")
        check_size(len(states) * len(actions), len(numbers) // 2)
        for a, action in enumerate(actions):
            for outcome in outcomes(state, action) or ():
                try:
                    probability, next_state, reward = outcome
                    if probability == 0:
                        continue
                    numbers.extend((probability, reward))
                    if growing and next_state not in index:
                        index[next_state] = len(states)
                        states.append(next_state)
                    coords.extend((s, a, index[next_state]))
                except (TypeError, ValueError, KeyError):
                    raise PolicySearchError(
                        f"State {state!r}, action {action!r} has the outcome {outcome!r}; give (probability, next "
                        "state, reward), with a next state that is one of the model's: a number, string or tuple."
                    ) from None
    labels = as_labels(_without_tuples(state) for state in states)
    check_distinct(labels, "state")
    origins, taken, successors = np.reshape(coords, (-1, 3)).T
    probabilities, rewards = np.reshape(numbers, (-1, 2)).T
    transitions = Entries(
        states=origins,
        actions=taken,
        successors=successors,
        values=probabilities,
        n_states=len(states),
        n_actions=len(actions),
        state_labels=labels,
    )
    return transitions, rewards


def _without_tuples(state: Any) -> Any:
    """A tuple as text such as "(3, wet)", and any other state as it is."""
    return f"({', '.join(as_labels(state))})" if isinstance(state, tuple) else state


def _tabulate_rules(
    rules: Mapping[str, Callable[[Any], Any]], states: list[Any], actions: list[Any]
) -> dict[str, list[int]]:
    """Each rule as the index of its action in every state. An unknown action is -1, which the problem refuses."""
    index = {action: i for i, action in enumerate(actions)}
    tables = {}
    for name, rule in rules.items():
        tables[name] = [index.get(rule(state), -1) for state in states]
    return tables


def _tabulate_measures(
    measures: Mapping[str, Callable[..., float]], states: list[Any], actions: list[Any], transitions: Entries
) -> dict[str, Any]:
    """Each measure in every state, or for every state and action. A forbidden action's is 0."""
    tables: dict[str, Any] = {}
    for name, measure in measures.items():
        if len(inspect.signature(measure).parameters) == 1:
            tables[name] = [measure(state) for state in states]
            continue
        tables[name] = np.zeros((len(states), len(actions)), object)
        for s, a in np.unique([transitions.states, transitions.actions], axis=1).T:
            tables[name][s, a] = measure(states[s], actions[a])
    return tables


def _state_table(states: list[Any], names: Sequence[str] | None) -> pd.DataFrame | None:
    """A row for each state and a column for each variable, or None if the states have no variables in common."""
    rows = [state if isinstance(state, tuple) else (state,) for state in states]
    if names is None and len({len(row) for row in rows}) > 1:
        return None  # such as tuples and a state called "extinct"
    names = names or _default_names(states[0])
    for row in rows:
        if len(row) != len(names):
            raise PolicySearchError(
                f"The state {row!r} does not fit the variables {list(names)}; give it a value of each."
            )
    return pd.DataFrame(rows, columns=list(names))


def _default_names(state: Any) -> Sequence[str]:
    if not isinstance(state, tuple):
        return ["state"]
    return getattr(state, "_fields", None) or [f"x{i}" for i in range(len(state))]
