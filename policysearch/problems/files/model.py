"""`problem=file`: a known MDP from the user's own files. See docs/own-models.md."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from policysearch.core.objective import Objective
from policysearch.errors import PolicySearchError
from policysearch.formats.account import Account
from policysearch.formats.entries import Entries
from policysearch.formats.labels import is_index, match
from policysearch.formats.years import ByYear, describe_storage, each_year
from policysearch.problems.files.reader import File, Files, ModelReader
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.reward_axes import read_any_rewards
from policysearch.problems.tabular.rewards import RewardTable
from policysearch.problems.tabular.states import Start
from policysearch.problems.tabular.yearly import YearlyProblem

STORED = "stored"  # the horizon that the file has, if any
MOST_LISTED = 6  # labels in a note


def from_files(
    transitions: Files,
    rewards: Files | None = None,
    *,
    discount: float,
    horizon: int | str | None = STORED,
    terminal_rewards: File | Sequence[float] | None = None,
    states: File | Sequence[Any] | None = None,
    actions: Sequence[str] | None = None,
    start: Start = None,
    layout: str | None = None,
    reward_layout: str | None = None,
    idle_action: str | None = None,
    action_amounts: Sequence[float] | None = None,
    ignore: Sequence[str] | None = None,
    name: str | None = None,
) -> TabularProblem:
    """A known MDP from CSV, Excel, MATLAB, R or NumPy files. The problem's `notes` say how they were read.

    Settings not described here are those of `from_arrays`. One that is left out is taken from the transitions' file,
    where that stores it. A file with several variables or sheets may be given as `FILE:NAME`.

    Args:
        transitions: one file, or a file for each action as a list, a dict by action, or a pattern with *.
        rewards: likewise. By default, those in the transitions' file.
        horizon: the number of decisions, None for no limit, or "stored" for what the file has.
        terminal_rewards: a number for each state, or a file of them.
        states: the states' labels, or a file with their labels or variables.
        ignore: columns, sheets and variables that are no part of the model.
        name: what results call the problem. By default, the name of the transitions' file.

    >>> from pathlib import Path
    >>> _ = Path("stand.csv").write_text(
    ...     "from,action,to,probability,reward\\n"
    ...     "young,wait,old,1,0\\n"
    ...     "old,wait,old,1,0\\n"
    ...     "old,cut,young,1,3\\n"
    ... )
    >>> stand = ps.from_files("stand.csv", discount=0.5, start="old")
    >>> stand.labels, stand.actions.names
    (('young', 'old'), ('wait', 'cut'))
    >>> round(ps.solve(stand).value, 3)
    4.0
    """
    own_horizon: Any = None if horizon == STORED else horizon
    Objective.of(discount, own_horizon)  # refuse a wrong objective before any file is read
    settings = {"start": start, "terminal_rewards": terminal_rewards, "rewards": rewards}
    given = {key for key, value in settings.items() if value is not None}
    if horizon != STORED:
        given.add("horizon")

    reader = ModelReader(Account(ignore, "problem.ignore"))
    found = reader.transitions(transitions, layout, rewards)
    if found.storage is not None:
        reader.account.notes.insert(0, describe_storage(found.storage))
    if horizon == STORED:
        own_horizon = reader.stored_horizon()
    model_rewards = read_any_rewards(
        reader.rewards(rewards, found.entries) if found.rewards is None else found.rewards,
        found.entries,
        found.storage,
        horizon=own_horizon,
        layout=reward_layout,
        notes=reader.account.notes,
    )
    entries = each_year(found.entries)[0]
    actions = reader.actions(actions, entries.n_actions)
    first_rewards = model_rewards.parts[0] if isinstance(model_rewards, ByYear) else model_rewards
    _check_action_order(transitions, entries, first_rewards, actions)
    arguments: dict[str, Any] = {
        "states": reader.states(states, entries),
        "start": reader.start(start),
        "terminal_rewards": reader.terminal_rewards(terminal_rewards),
        "horizon": own_horizon,
        "idle_action": reader.idle_action(idle_action),
        "action_amounts": reader.action_amounts(action_amounts),
        "estimated": reader.is_estimated(),
        "name": name or reader.name,
    }
    reader.note_discount(discount)
    notes = reader.close(entries, given)
    del reader  # and with it the file's arrays, before the model is built

    problem = from_arrays(found.entries, model_rewards, discount, actions=actions, **arguments)
    problem.notes = (*problem.notes, _describe_labels(problem), *notes)
    return problem


def _check_action_order(
    setting: Files, transitions: Entries, rewards: RewardTable | Entries, chosen: Sequence[str] | None
) -> None:
    """Refuse to guess the actions' order: a pattern lists files by the alphabet, and unlabelled rewards may not."""
    names = transitions.action_labels
    is_pattern = isinstance(setting, str | Path) and "*" in str(setting)
    if not is_pattern or not names or all(name[0].isdigit() for name in names):
        return
    user_gave_order = chosen is not None and match(tuple(map(str, chosen)), names) is not None
    depend_on_action = isinstance(rewards, Entries) or rewards.values.shape[1] > 1
    if depend_on_action and not user_gave_order and match(rewards.action_labels, names) is None:
        raise PolicySearchError(
            f"The rewards do not name the actions of {setting}; give their order, as in "
            f"problem.actions=[{','.join(names)}]."
        )


def _describe_labels(problem: TabularProblem) -> str:
    """A note on what the states, their variables and the actions are called."""
    if isinstance(problem, YearlyProblem):
        problem = problem.first_year
    states = _list_labels(problem.labels)
    variables = [variable.name for variable in problem.variables]
    if variables != ["state"]:
        states += f", with the variables {_list_labels(variables)}"
    return f"states {states}; actions {_list_labels(problem.actions.names)}"


def _list_labels(labels: Sequence[str] | None) -> str:
    if labels is None or is_index(labels):
        return "numbered from 0"
    listed = ", ".join(labels[:MOST_LISTED])
    return f"{listed}, ..." if len(labels) > MOST_LISTED else listed
