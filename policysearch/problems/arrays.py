"""A problem from arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from policysearch.core.compute import Array
from policysearch.core.errors import PolicySearchError, suggest
from policysearch.core.objective import Objective
from policysearch.core.spaces import NamedActions, Variable
from policysearch.problems.assembly import Assembly, check_size
from policysearch.problems.layouts import ROUNDING, Entries, RawArray, choose_layout, numeric
from policysearch.problems.tabular import TabularProblem

NUMPY_LAYOUTS = ("action_from_to", "from_action_to")  # pymdptoolbox's and QuantEcon's
Start = int | str | Sequence[float] | Array | None
States: TypeAlias = pd.DataFrame | Mapping[str, Any] | Sequence[Any] | None


def from_arrays(
    transitions: Any,
    rewards: Any,
    discount: float,
    *,
    states: States = None,
    actions: Sequence[str] | None = None,
    start: Start = None,
    layout: str | None = None,
    name: str = "model",
) -> TabularProblem:
    """A known MDP. A transition row of zeros or NaN forbids that action in that state.

    Args:
        transitions: a three-axis array, or a list with a dense or sparse matrix for each action.
        rewards: R(s), R(s, a), or R(s, a, s') laid out like the transitions.
        states: the states' labels, or a table with a column for each state variable.
        start: a state's index or label, or a probability for each state. Uniform by default.
        layout: the order of the axes, such as "action_from_to", where the shape and row sums leave it open.
    """
    objective = Objective(discount)
    entries, layout = read_transitions(transitions, layout, NUMPY_LAYOUTS)
    return assemble(entries, rewards, objective, states=states, actions=actions, start=start, layout=layout, name=name)


def read_transitions(array: Any, layout: str | None, conventions: Sequence[str]) -> tuple[Entries, str]:
    raw = RawArray.of(array, "transitions")
    check_size(max(raw.shape, default=0), len(raw.values))
    layout = choose_layout(raw, layout, ("action_from_to",) if raw.per_action else conventions)
    return raw.read(layout), layout


def assemble(
    entries: Entries,
    rewards: Any,
    objective: Objective,
    *,
    states: States,
    actions: Sequence[str] | None,
    start: Start,
    layout: str | None,
    name: str,
) -> TabularProblem:
    table = _state_table(states, entries.n_states)
    labels = table.iloc[:, 0].to_numpy() if states is not None and table.shape[1] == 1 else None
    assembly = Assembly(_action_names(actions, entries.n_actions), labels, [f"layout {layout}"] if layout else [])
    pairs, matrix = assembly.transitions(entries)
    expected, outcomes = assembly.rewards(rewards, pairs, matrix, layout or "from_to_action")
    variables, values = zip(*(_variable(str(column), table[column]) for column in table), strict=True)
    return TabularProblem(
        name=name,
        model=assembly.model(pairs, matrix, expected),
        outcome_rewards=outcomes,
        objective=objective,
        actions=NamedActions(assembly.action_names),
        variables=variables,
        values=np.array(values, dtype=float),
        start_chances=_start_chances(start, entries.n_states, labels),
        notes=tuple(assembly.notes),
    )


def _action_names(actions: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if actions is None:
        return tuple(map(str, range(count)))
    if isinstance(actions, str) or not hasattr(actions, "__len__") or len(actions) != count:
        raise PolicySearchError(
            f"problem.actions is {actions!r}, but the model has {count} actions; list a name for each."
        )
    names = tuple(map(str, actions))
    if len(set(names)) < count:
        raise PolicySearchError(f"Two actions are called {Counter(names).most_common(1)[0][0]!r}; rename one.")
    return names


def _state_table(states: States, count: int) -> pd.DataFrame:
    if not isinstance(states, pd.DataFrame | Mapping):
        states = {"state": np.arange(count) if states is None else list(states)}
    table = pd.DataFrame(states)
    if len(table) != count:
        raise PolicySearchError(
            f"problem.states has {len(table):,} rows, but the model has {count:,} states; give one row for each, in "
            "the model's order, under a header."
        )
    return table


def _variable(name: str, column: pd.Series) -> tuple[Variable, Array]:
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float)
        if not np.isfinite(values).all():
            raise PolicySearchError(f"The state variable {name!r} has missing values; give every state one.")
        return Variable(name, float(values.min()), float(values.max())), values
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, categories = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, categories = pd.factorize(column.map(str))
    return Variable.categorical(name, tuple(map(str, categories))), codes


def _start_chances(start: Start, count: int, labels: Array | None) -> Array:
    if start is None or (isinstance(start, str) and start == "uniform"):
        return np.full(count, 1 / count)
    if np.ndim(start) == 0:
        return (np.arange(count) == _find_state(start, count, labels)).astype(float)
    chances = numeric(start, "start probabilities").ravel()
    if len(chances) != count or not (chances >= 0).all() or abs(chances.sum() - 1) > ROUNDING:
        raise PolicySearchError(f"problem.start must be one state, or {count:,} probabilities that sum to 1.")
    return chances if abs(chances.sum() - 1) < 1e-12 else chances / chances.sum()


def _find_state(state: Any, count: int, labels: Array | None) -> int:
    """A state by its label, or by its index from 0 where that cannot be mistaken for a label."""
    numbered = labels is not None and labels.dtype.kind in "iuf"
    if labels is not None and len(matches := np.flatnonzero(labels == (state if numbered else str(state)))):
        return int(matches[0])
    if isinstance(state, int | np.integer) and 0 <= state < count and not numbered:
        return int(state)
    known = (
        f"Give an index from 0 to {count - 1:,}." if labels is None else suggest(str(state), map(str, labels[:1000]))
    )
    raise PolicySearchError(f"problem.start is {state!r}, which is not a state. {known}")
