"""A problem from arrays. Every other source of a user's model ends here too."""

from collections.abc import Mapping, Sequence
from typing import Any

from policysearch.core.objective import Objective
from policysearch.core.spaces import NamedActions, as_labels
from policysearch.errors import PolicySearchError
from policysearch.formats.labels import Labels, align, check_distinct, is_count
from policysearch.formats.layouts import Entries, RawArray, choose_layout, relabel
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.assembly import Assembly
from policysearch.problems.tabular.end_state import StateSpace, final_states, leading_to_end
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
    """A known MDP. A transition row of zeros or NaN forbids that action in that state.

    Args:
        transitions: a three-axis array, or a list or dict with a dense or sparse matrix for each action.
        rewards: R(s), R(s, a), or R(s, a, s') laid out like the transitions. Labelled axes are matched by name.
        discount: a factor. With 1 and no `horizon`, the objective is the total reward until absorption.
        terminal_rewards: what each state is worth after the last of `horizon` decisions.
        states: the states' labels, or a table with a column for each state variable.
        start: a state's index or label, or a probability for each state. Uniform by default.
        rules: fixed rules to compare with, each as the index of its action in every state.
        layout: the order of the axes, such as "action_from_to", where the shape and row sums leave it open.
        idle_action: the name of the action that does nothing.
        action_amounts: how much each action takes from the stock, for `Escapement`.
        estimated: whether the model is an estimate, so that no value in it is called exact.
    """
    objective, stored = Objective.of(discount, horizon), None
    if not isinstance(transitions, Entries):
        raw = RawArray.of(transitions, "transitions")
        stored = raw, choose_layout(raw, layout)
        transitions = raw.read(stored[1])
    notes = [f"layout {stored[1]}"] if stored else []
    rewards = read_rewards(rewards, transitions, stored)

    transitions, names = _name_actions(transitions, actions, rewards.action_labels)
    table = StateTable.of(states, transitions.n_states, _better(transitions.state_labels, rewards.state_labels, states))
    notes += table.notes
    check_distinct(table.labels or (), "state")
    paid = _in_order(rewards, transitions, names, table.labels)
    usual_starts = None if transitions.ends is None else ~final_states(transitions)
    space = StateSpace(
        *table.variables(),
        table.labels,
        table.start_chances(start, usual_starts),
        table.terminal_rewards(terminal_rewards),
    )
    assembly = Assembly(names, table.labels, notes)
    if transitions.ends is not None:
        transitions, paid = leading_to_end(transitions, paid)
        space = space.with_end_state()
    model, outcome_rewards = assembly.model(transitions, paid)
    return TabularProblem(
        name=name,
        model=model,
        outcome_rewards=outcome_rewards,
        objective=objective,
        actions=NamedActions.declared(names, idle_action, action_amounts),
        **space._asdict(),
        estimated=estimated,
        fixed_rules=rules or {},
        notes=tuple(assembly.notes),
    )


def _better(own: Labels | None, other: Labels | None, chosen: object = None) -> Labels | None:
    """The transitions' labels, or the rewards' where nothing else says as much."""
    if chosen is not None or other is None or (own and not is_count(own, "")):
        return own
    numbers_only = all(map(str.isdigit, other)) or is_count(other, "[VX]")
    return own if numbers_only and (own or is_count(other, "[VX]")) else other


def _name_actions(entries: Entries, chosen: Sequence[Any] | None, of_rewards: Labels | None) -> tuple[Entries, Labels]:
    """The user's list puts the model's actions in its order if it has their names, and else renames them."""
    count, stored = entries.n_actions, entries.action_labels
    if chosen is None:
        names = _better(stored, of_rewards) or as_labels(range(count))
    elif isinstance(chosen, str) or not hasattr(chosen, "__len__") or len(chosen) != count:
        raise PolicySearchError(
            f"problem.actions is {chosen!r}, but the model has {count} actions; list a name for each."
        )
    else:
        names = as_labels(chosen)
        order = align(stored, count, "actions of the transitions", None, names)
        stored = stored and tuple(stored[i] for i in order)
        entries = entries._replace(actions=relabel(entries.actions, order), action_labels=stored)
    check_distinct(names, "action")
    return entries, names


def _in_order(
    rewards: RewardTable | Entries, transitions: Entries, action_names: Labels, state_names: Labels | None
) -> Array | Entries:
    known_states = transitions.state_labels, state_names
    known_actions = transitions.action_labels, action_names
    states = align(rewards.state_labels, transitions.n_states, "rewards' states", *known_states)
    actions = align(rewards.action_labels, transitions.n_actions, "rewards' actions", *known_actions)
    if isinstance(rewards, RewardTable):
        return rewards.values[states][:, actions] if rewards.values.shape[1] > 1 else rewards.values[states]
    moved = relabel(rewards.states, states), relabel(rewards.actions, actions), relabel(rewards.successors, states)
    return Entries(*moved, rewards.values, transitions.n_states, transitions.n_actions)
