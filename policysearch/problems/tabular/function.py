"""A problem from a function that lists the outcomes of an action in a state."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.mdp import check_size
from policysearch.core.objective import Objective
from policysearch.core.spaces import as_labels
from policysearch.digest import captured_digest, digest, rounded
from policysearch.errors import PolicySearchError
from policysearch.formats.labels import check_distinct
from policysearch.formats.layouts import Entries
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
    idle_action: Any = None,
    action_amounts: Sequence[float] | None = None,
    name: str = "model",
) -> TabularProblem:
    """A known MDP.

    Args:
        outcomes: given a state and an action, yields (probability, next state, reward), or nothing if the
            action is forbidden there. Repeated next states add up.
        states: numbers, strings or tuples. By default, those that can be reached from `start`.
        start: the first state. By default, any of `states` with equal chances.
        variables: names for the parts of a state. Named tuples bring their own.
        rules: fixed rules to compare with, each a function from a state to an action.
        idle_action, action_amounts: as for `from_arrays`.
    """
    Objective.of(discount, horizon)
    if states is None and start is None:
        raise PolicySearchError("Give the states, or a start from which to find them.")
    listed, choices = [start] if states is None else list(islice(states, MAX_STATES + 1)), list(actions)
    if not listed or not choices or (start is not None and start not in listed):
        raise PolicySearchError("Give at least one state and one action, and a start that is among the states.")
    code = captured_digest(outcomes, terminal_reward)
    transitions, rewards = _explore(outcomes, listed, choices, growing=states is None)
    numbers = {action: i for i, action in enumerate(choices)}
    problem = from_arrays(
        transitions,
        outcome_rewards(transitions, rewards),
        discount,
        horizon=horizon,
        terminal_rewards=terminal_reward and [terminal_reward(state) for state in listed],
        states=_variables(listed, variables),
        actions=choices,
        start=None if start is None else np.eye(1, len(listed), listed.index(start))[0],
        rules={label: [numbers.get(rule(state), -1) for state in listed] for label, rule in (rules or {}).items()},
        idle_action=idle_action,
        action_amounts=action_amounts,
        name=name,
    )
    computed = [x if x.dtype.kind == "i" else rounded(x, COMPUTED_BITS) for x in problem.numbers()]
    problem.origin = digest(code, problem.structure(), computed)
    return problem


def _explore(outcomes: Outcomes, states: list[Any], actions: list[Any], growing: bool) -> tuple[Entries, np.ndarray]:
    """If `growing`, new states are added to `states` as they turn up."""
    index = {state: i for i, state in enumerate(states)}
    coords, numbers = array("i"), array("d")
    for s, state in enumerate(states):
        if len(states) > MAX_STATES:
            raise PolicySearchError(f"The model has over {MAX_STATES:,} states; cap the variables that keep growing.")
        check_size(len(states) * len(actions), len(numbers) // 2)
        for a, action in enumerate(actions):
            for outcome in outcomes(state, action) or ():
                try:
                    chance, after, reward = outcome
                    if chance == 0:
                        continue
                    numbers.extend((chance, reward))
                    if growing and index.setdefault(after, len(states)) == len(states):
                        states.append(after)
                    coords.extend((s, a, index[after]))
                except (TypeError, ValueError, KeyError):
                    raise PolicySearchError(
                        f"State {state!r}, action {action!r} has the outcome {outcome!r}; give (probability, next "
                        "state, reward), with a next state that is one of the model's: a number, string or tuple."
                    ) from None
    labels = as_labels(f"({', '.join(as_labels(state))})" if isinstance(state, tuple) else state for state in states)
    check_distinct(labels, "state")
    (origins, taken, successors), (chances, rewards) = np.reshape(coords, (-1, 3)).T, np.reshape(numbers, (-1, 2)).T
    return Entries(origins, taken, successors, chances, len(states), len(actions), labels), rewards


def _variables(states: list[Any], names: Sequence[str] | None) -> pd.DataFrame | None:
    rows = [state if isinstance(state, tuple) else (state,) for state in states]
    if len({len(row) for row in rows}) > 1 and names is None:
        return None  # such as tuples and a state called "extinct"
    default = getattr(states[0], "_fields", None) or [f"x{i}" for i in range(len(rows[0]))]
    names = names or (default if isinstance(states[0], tuple) else ["state"])
    if odd := [row for row in rows if len(row) != len(names)]:
        raise PolicySearchError(
            f"The state {odd[0]!r} does not fit the variables {list(names)}; give it a value of each."
        )
    return pd.DataFrame(rows, columns=list(names))
