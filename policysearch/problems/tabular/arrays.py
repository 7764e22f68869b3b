"""A problem from arrays. Every other source of a user's model ends here too."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from policysearch.core.actions import NamedActions
from policysearch.core.objective import Objective
from policysearch.core.text import as_labels
from policysearch.core.variables import ENDED
from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.labels import Labels, align, check_distinct, is_count, relabel
from policysearch.formats.layouts import Storage, read_transitions
from policysearch.formats.pair_lists import read_pair_rows
from policysearch.formats.raw_array import RawArray
from policysearch.formats.years import ByYear, describe_storage, has_years, read_yearly_transitions
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.assembly import Assembly
from policysearch.problems.tabular.end_state import StateSpace, final_states, leading_to_end
from policysearch.problems.tabular.measures import read_measures
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.reward_axes import Rewards, read_any_rewards
from policysearch.problems.tabular.rewards import RewardTable
from policysearch.problems.tabular.states import Start, States, StateTable
from policysearch.problems.tabular.yearly import join_years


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
    measures: Mapping[str, Any] | None = None,
    layout: str | None = None,
    reward_layout: str | None = None,
    s_indices: Sequence[int] | Array | None = None,
    a_indices: Sequence[int] | Array | None = None,
    idle_action: Any = None,
    action_amounts: Sequence[float] | Array | None = None,
    estimated: bool = False,
    name: str = "model",
) -> TabularProblem:
    """A known MDP from arrays of transition probabilities P(s' | s, a) and of rewards.

    A transition row of zeros or NaN forbids that action in that state. The transitions, the rewards or both may have
    one more axis, first or last, with an entry for each of the `horizon` years.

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
        measures: what else to follow or limit, such as a catch, each as an array (states,) or (states, actions).
        layout: the order of the axes, such as "action_from_to", where the shape and row sums leave it open.
        reward_layout: likewise for the rewards, such as "from_action_year".
        s_indices, a_indices: the state and action of each row, where the transitions are a matrix with a row for each
            allowed pair, as in QuantEcon. The rewards then have a number for each row.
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
    if not isinstance(transitions, Entries | ByYear):
        transitions, storage = read_any_transitions(
            RawArray.of(transitions, "transitions"), layout, s_indices, a_indices
        )
        notes.append(describe_storage(storage))
    rewards = read_any_rewards(rewards, transitions, storage, horizon=horizon, layout=reward_layout, notes=notes)

    build = partial(
        _build,
        terminal_rewards=terminal_rewards,
        states=states,
        actions=actions,
        start=start,
        rules=rules,
        measures=measures,
        idle_action=idle_action,
        action_amounts=action_amounts,
        estimated=estimated,
        name=name,
    )
    if isinstance(transitions, ByYear) or isinstance(rewards, ByYear):
        # Only the whole cycle of stages has to end, so each stage on its own is checked as if it were discounted.
        of_one_year = Objective.of(0) if objective.until_absorption else objective
        problem = join_years(transitions, rewards, objective, partial(build, objective=of_one_year))
    else:
        problem = build(transitions, rewards, objective=objective)
    problem.notes = (*notes, *problem.notes)
    return problem


def read_any_transitions(
    raw: RawArray, layout: str | None, s_indices: Any = None, a_indices: Any = None
) -> tuple[Entries | ByYear[Entries], Storage]:
    """An array of transitions for all years or for each, and how it was stored. See `from_arrays`."""
    if s_indices is not None or a_indices is not None:
        if layout is not None:
            raise PolicySearchError("s_indices and a_indices say what each row is for; leave problem.layout out.")
        return read_pair_rows(raw, s_indices, a_indices)
    if len(raw.shape) == 4 or has_years(layout):
        return read_yearly_transitions(raw, layout)
    return read_transitions(raw, layout)


def _build(
    transitions: Entries,
    given_rewards: Rewards,
    *,
    objective: Objective,
    terminal_rewards: Any,
    states: States,
    actions: Sequence[Any] | None,
    start: Start,
    rules: Mapping[str, Any] | None,
    measures: Mapping[str, Any] | None,
    idle_action: Any,
    action_amounts: Sequence[float] | Array | None,
    estimated: bool,
    name: str,
) -> TabularProblem:
    """The problem in which these transitions and rewards hold in every year."""
    transitions, action_names = _name_actions(transitions, actions, given_rewards.action_labels)
    state_labels = transitions.state_labels
    if states is None:
        state_labels = _more_telling(state_labels, given_rewards.state_labels)
    table = StateTable.of(states, transitions.n_states, state_labels)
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
        measures=read_measures(measures, transitions.n_states, table.labels, action_names),
    )
    state_names = table.labels  # for messages
    if transitions.ends is not None:
        transitions, ordered_rewards = leading_to_end(transitions, ordered_rewards)
        space = space.with_end_state()
        if state_names:
            state_names = (*state_names, ENDED)

    assembly = Assembly(action_names, state_names, list(table.notes))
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
