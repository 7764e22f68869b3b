"""A problem from arrays. Every other source of a user's model ends here too."""

from collections.abc import Mapping, Sequence
from typing import Any

from policysearch.core.actions import NamedActions
from policysearch.core.objective import Objective
from policysearch.core.text import as_labels
from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.labels import Labels, align, check_distinct, is_count, relabel
from policysearch.formats.layouts import read_transitions
from policysearch.formats.raw_array import RawArray
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.assembly import Assembly
from policysearch.problems.tabular.end_state import ENDED, StateSpace, final_states, leading_to_end
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.rewards import RewardTable, read_rewards
from policysearch.problems.tabular.states import Start, States, StateTable


def from_arrays(
    transitions: Any,
    rewards: Any,
    discount: float,
    *,
    horizon: int | None = None,
    terminal_rewards: Any = None,
    states: States = None,
    actions: Sequence[Any] | None = None,
    start: Start = None,
    rules: Mapping[str, Any] | None = None,
    layout: str | None = None,
    idle_action: Any = None,
    action_amounts: Sequence[float] | Array | None = None,
    estimated: bool = False,
    name: str = "model",
) -> TabularProblem:
    """A known MDP from arrays of transition probabilities P(s' | s, a) and of rewards.

    A transition row of zeros or NaN forbids that action in that state.

    Args:
        transitions: a three-axis array, or a list or dict with a dense or sparse matrix for each action.
        rewards: R(s), R(s, a), or R(s, a, s') laid out like the transitions. Labelled axes are matched by name.
        discount: a factor. With 1 and no `horizon`, the objective is the total reward until absorption.
        horizon: the number of decisions, if that is limited.
        terminal_rewards: what each state is worth after the last of `horizon` decisions.
        states: the states' labels, or a table with a column for each state variable.
        actions: the actions' names. If the transitions have the same names, this sets their order.
        start: a state's index or label, or a probability for each state. Uniform by default.
        rules: fixed rules to compare with, each as the index of its action in every state.
        layout: the order of the axes, such as "action_from_to", where the shape and row sums leave it open.
        idle_action: the name of the action that does nothing.
        action_amounts: how much each action takes from the stock, for `Escapement`.
        estimated: whether the model is an estimate, so that no value in it is called exact.
        name: what results call the problem.

    A stand of trees is young or old. Waiting lets it grow, and cutting an old one pays 3:

    >>> transitions = {"wait": [[0, 1], [0, 1]], "cut": [[1, 0], [1, 0]]}
    >>> rewards = [[0, 0], [0, 3]]  # (states, actions)
    >>> stand = ps.from_arrays(transitions, rewards, discount=0.5, states=["young", "old"], start="old")
    >>> round(ps.solve(stand).value, 3)
    4.0
    """
    objective = Objective.of(discount, horizon)
    notes = []
    storage = None
    if not isinstance(transitions, Entries):
        transitions, storage = read_transitions(RawArray.of(transitions, "transitions"), layout)
        notes.append(f"layout {storage.layout}")
    given_rewards = read_rewards(rewards, transitions, storage)

    transitions, action_names = _name_actions(transitions, actions, given_rewards.action_labels)
    state_labels = transitions.state_labels
    if states is None:
        state_labels = _more_telling(state_labels, given_rewards.state_labels)
    table = StateTable.of(states, transitions.n_states, state_labels)
    notes += table.notes
    check_distinct(table.labels or (), "state")
    ordered_rewards = _in_model_order(given_rewards, transitions, action_names, table.labels)

    usual_starts = None if transitions.ends is None else ~final_states(transitions)
    variables, values = table.variables()
    space = StateSpace(
        variables=variables,
        values=values,
        labels=table.labels,
        start_chances=table.start_chances(start, usual_starts),
        terminal=table.terminal_rewards(terminal_rewards),
    )
    state_names = table.labels  # for messages
    if transitions.ends is not None:
        transitions, ordered_rewards = leading_to_end(transitions, ordered_rewards)
        space = space.with_end_state()
        if state_names:
            state_names = (*state_names, ENDED)

    assembly = Assembly(action_names, state_names, notes)
    model, outcome_rewards = assembly.model(transitions, ordered_rewards)
    return TabularProblem(
        name=name,
        model=model,
        outcome_rewards=outcome_rewards,
        objective=objective,
        actions=NamedActions.declared(action_names, idle_action, action_amounts),
        **space._asdict(),
        estimated=estimated,
        fixed_rules=rules or {},
        notes=tuple(assembly.notes),
    )


def _more_telling(of_transitions: Labels | None, of_rewards: Labels | None) -> Labels | None:
    """The transitions' labels, unless they are absent or mere numbering and the rewards' labels say more."""
    if of_rewards is None:
        return of_transitions
    if of_transitions and not is_count(of_transitions, prefix=""):
        return of_transitions
    if is_count(of_rewards, prefix="[VX]"):  # R heads unnamed columns V1 or X1
        return of_transitions
    if of_transitions and all(label.isdigit() for label in of_rewards):
        return of_transitions
    return of_rewards


def _name_actions(entries: Entries, chosen: Sequence[Any] | None, of_rewards: Labels | None) -> tuple[Entries, Labels]:
    """The transitions with their actions in the final order, and the actions' names.

    The user's `chosen` list puts the model's actions in its order if it has their names, and else renames them.
    """
    count = entries.n_actions
    stored = entries.action_labels
    if chosen is None:
        names = _more_telling(stored, of_rewards) or as_labels(range(count))
    elif isinstance(chosen, str) or not hasattr(chosen, "__len__") or len(chosen) != count:
        raise PolicySearchError(
            f"problem.actions is {chosen!r}, but the model has {count} actions; list a name for each."
        )
    else:
        names = as_labels(chosen)
        order = align(stored, count, "actions of the transitions", stored=None, chosen=names)
        if stored:
            stored = tuple(stored[i] for i in order)
        entries = entries._replace(actions=relabel(entries.actions, order), action_labels=stored)
    check_distinct(names, "action")
    return entries, names


def _in_model_order(
    rewards: RewardTable | Entries, transitions: Entries, action_names: Labels, state_names: Labels | None
) -> Array | Entries:
    """The rewards in the model's order of states and actions: an array (states, 1 or actions), or entries."""
    state_order = align(
        rewards.state_labels,
        transitions.n_states,
        "rewards' states",
        stored=transitions.state_labels,
        chosen=state_names,
    )
    action_order = align(
        rewards.action_labels,
        transitions.n_actions,
        "rewards' actions",
        stored=transitions.action_labels,
        chosen=action_names,
    )
    if isinstance(rewards, RewardTable):
        values = rewards.values[state_order]
        return values[:, action_order] if values.shape[1] > 1 else values
    return Entries(
        states=relabel(rewards.states, state_order),
        actions=relabel(rewards.actions, action_order),
        successors=relabel(rewards.successors, state_order),
        values=rewards.values,
        n_states=transitions.n_states,
        n_actions=transitions.n_actions,
    )
