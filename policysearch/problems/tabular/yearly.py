"""A problem whose transitions or rewards change by year. The year is part of the state.

With n states in a year, state s of year t (from 0) has the number t n + s.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from policysearch.core.mdp import TabularMDP, check_size, first_pairs
from policysearch.core.objective import Objective
from policysearch.core.staged import StagedMDP
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.labels import is_count
from policysearch.formats.years import ByYear, each_year
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.reward_axes import Rewards


@dataclass(eq=False, kw_only=True)
class YearlyProblem(TabularProblem):
    """A finite horizon in which each year has a model of its own. The first variable is the year, counted from 1.

    Attributes:
        first_year: the problem as if every year were like the first. It has the user's own states and labels.
    """

    first_year: TabularProblem

    @property
    def states_per_year(self) -> int:
        return self.first_year.model.n_states

    def in_year(self, states: Array, year: int) -> Array:
        """States of `first_year` as they are numbered in this year, which counts from 1."""
        return states + (year - 1) * self.states_per_year

    def build_mdp(self) -> StagedMDP:
        """The model with nothing after the last year, whose rewards gain the discounted terminal rewards."""
        model = self.model
        matrix = model.transitions
        last_pairs = slice(model.first_pair[-1 - self.states_per_year], None)
        rewards = model.rewards.copy()
        terminal = self.terminal_rewards(self.list_states())
        rewards[last_pairs] += self.objective.discount * (matrix[last_pairs] @ terminal)
        kept = matrix.indptr[last_pairs.start]
        parts = matrix.data[:kept], matrix.indices[:kept], np.minimum(matrix.indptr, kept)
        transitions = sparse.csr_array(parts, shape=matrix.shape)
        n_years = model.n_states // self.states_per_year
        return StagedMDP(model.first_pair, model.actions, rewards, transitions, n_years)

    def too_large(self) -> str | None:
        return self.first_year.too_large()

    def aim_at_long_run(self) -> None:
        raise PolicySearchError(
            f"{self.name} changes by year up to its horizon, so it has no long run; leave out objective."
        )

    def state_measures(self, states: Array) -> Mapping[str, Array]:
        return self.first_year.state_measures(states % self.states_per_year)

    def name_state(self, index: int) -> str:
        year, state = divmod(int(index), self.states_per_year)
        return f"{self.first_year.name_state(state)} in year {year + 1}"

    def state_columns(self) -> dict[str, Array]:
        years, states = np.divmod(self.list_states(), self.states_per_year)
        columns = {name: column[states] for name, column in self.first_year.state_columns().items()}
        return {self.variables[0].name: years + 1} | columns

    def structure(self) -> tuple[object, ...]:
        return *super().structure(), "\0".join(self.first_year.labels or ())

    def summary(self) -> str:
        n_years = self.model.n_states // self.states_per_year
        n_actions = len(self.actions.names)
        forbidden = self.model.n_states * n_actions - len(self.model.actions)
        parts = [f"{self.states_per_year:,} states, {n_actions:,} actions, {n_years:,} years"]
        parts.append(f"{forbidden:,} forbidden pairs in all")
        if self.estimated:
            parts.append("an estimated model")
        return "; ".join([*parts, *self.notes])


def join_years(
    transitions: Entries | ByYear[Entries],
    rewards: Rewards | ByYear[Rewards],
    objective: Objective,
    build: Callable[[Entries, Rewards], TabularProblem],
) -> TabularProblem:
    """One problem from transitions and rewards of which either or both change.

    Stages that repeat for ever give an ordinary problem, with the stage as its first variable.

    Args:
        build: makes and checks the problem of one year.
    """
    named: dict[str, Any] = {"transitions": transitions, "rewards": rewards}
    changing = {name: part for name, part in named.items() if isinstance(part, ByYear)}
    _check_years(changing, objective.horizon)
    schedule = next(iter(changing.values()))
    unit = "stage" if schedule.repeats else "year"
    all_transitions = each_year(transitions)
    all_rewards = rewards.parts if isinstance(rewards, ByYear) else [rewards]
    n_steps = objective.horizon or len(schedule.parts)
    first = all_transitions[0]
    mean_entries = sum(len(entries.values) for entries in all_transitions) // len(all_transitions)
    check_size(n_steps * first.n_states * first.n_actions, n_steps * mean_entries)

    distinct = []
    for index in range(len(schedule.parts)):
        try:
            distinct.append(build(all_transitions[index % len(all_transitions)], all_rewards[index % len(all_rewards)]))
        except PolicySearchError as error:
            raise PolicySearchError(f"{unit.capitalize()} {index + 1}: {error}") from None

    note = f"{' and '.join(changing)} change by {unit}"
    if schedule.labels and not (is_count(schedule.labels) and schedule.labels[0].endswith("1")):
        note += f" ({schedule.labels[0]} is {unit} 1)"
    notes = (note, *_merged_notes(distinct, unit))
    steps = [distinct[step % len(distinct)] for step in range(n_steps)]
    if objective.horizon:
        return YearlyProblem(**_joined_fields(steps, "year"), notes=notes, first_year=steps[0])
    fields = _joined_fields(steps, "stage")
    fields["objective"] = objective
    if labels := steps[0].labels:
        fields["labels"] = [f"{label}, stage {stage + 1}" for stage in range(n_steps) for label in labels]
    return TabularProblem(**fields, notes=notes)


def _check_years(changing: dict[str, ByYear[Any]], horizon: int | None) -> None:
    """Refuse years that disagree with the horizon, or between the transitions and the rewards."""
    first, *others = changing.values()
    for other in others:
        if len(other.parts) != len(first.parts):
            raise PolicySearchError(
                f"The transitions are for {len(first.parts):,} years and the rewards for {len(other.parts):,}; give "
                "both the same years."
            )
        if first.labels and other.labels and first.labels != other.labels and not is_count(other.labels):
            raise PolicySearchError(
                f"The years of the transitions ({', '.join(first.labels[:4])}) are not those of the rewards "
                f"({', '.join(other.labels[:4])}); give both the same years, in the same order."
            )
    count = len(first.parts)
    if horizon != count and not first.repeats:
        found = "there is no horizon" if horizon is None else f"the horizon is {horizon:,}"
        raise PolicySearchError(
            f"The {' and '.join(changing)} are for {count:,} years, but {found}; set problem.horizon={count}, or if "
            "another axis has the years, name the axes with problem.layout."
        )


def _merged_notes(years: list[TabularProblem], unit: str) -> list[str]:
    """Each kind of note once. One that does not hold for all years says in which it first arose."""
    by_kind: dict[str, str] = {}
    for number, year in enumerate(years, start=1):
        for note in year.notes:
            kind = re.sub(r"\d[\d.,e-]*", "", note)
            if kind not in by_kind:
                is_general = all(note in other.notes for other in years)
                by_kind[kind] = note if is_general else f"{note}, first in {unit} {number}"
    return list(by_kind.values())


def _joined_fields(years: list[TabularProblem], clock: str) -> dict[str, Any]:
    """The fields of a problem that goes through these in turn, with a variable called `clock` that counts them."""
    first = years[0]
    count = len(years)
    size = first.model.n_states
    while clock in first.state_columns():
        clock = f"decision_{clock}"
    has_outcome_rewards = any(year.outcome_rewards is not None for year in years)
    return {
        "name": first.name,
        "model": _joined_model([year.model for year in years]),
        "objective": first.objective,
        "actions": first.actions,
        "variables": (Variable(clock, 1, count, whole=True), *first.variables),
        "values": np.vstack([np.arange(1, count + 1).repeat(size), np.tile(first.values, count)]),
        "start_chances": np.pad(first.start_chances, (0, (count - 1) * size)),
        "terminal": None if first.terminal is None else np.tile(first.terminal, count),
        "outcome_rewards": np.concatenate(list(map(_outcome_rewards, years))) if has_outcome_rewards else None,
        "fixed_rules": {name: np.tile(rule, count) for name, rule in first.fixed_rules.items()},
        "measures": {name: np.concatenate([table] * count) for name, table in first.measures.items()},
        "estimated": first.estimated,
    }


def _joined_model(years: list[TabularMDP]) -> TabularMDP:
    """Each year leads to the next, and the last back to the first, where a finite horizon has ended the episode."""
    size = years[0].n_states
    n_states = size * len(years)
    blocks = []
    for index, year in enumerate(years):
        matrix = year.transitions
        successors = matrix.indices + (index + 1) * size % n_states
        blocks.append(sparse.csr_array((matrix.data, successors, matrix.indptr), shape=(matrix.shape[0], n_states)))
    states = np.concatenate([year.states + index * size for index, year in enumerate(years)])
    return TabularMDP(
        first_pair=first_pairs(states, n_states),
        actions=np.concatenate([year.actions for year in years]),
        rewards=np.concatenate([year.rewards for year in years]),
        transitions=sparse.vstack(blocks, format="csr"),
    )


def _outcome_rewards(year: TabularProblem) -> Array:
    """The reward of each entry of the year's transition matrix."""
    if year.outcome_rewards is not None:
        return year.outcome_rewards
    return year.model.rewards.repeat(np.diff(year.model.transitions.indptr))
