"""What a rule can read and do, with named actions, with levers and at sites.

Rules are asked about *units*: each site of a state, or else the state as a whole. Their outcome is an array of
urgencies (slots, units, episodes), with a slot for each thing that can be chosen, and 0 where no rule chooses it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from policysearch.core.actions import AllowedActions
from policysearch.core.levers import Levers
from policysearch.core.policy import probe_states
from policysearch.core.problem import Problem
from policysearch.core.sites import SiteProblem
from policysearch.core.text import as_labels
from policysearch.core.treatments import AllowedTreatments
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError, check_choice
from policysearch.numerics.compute import Array
from policysearch.policies.rules.rule import Choice
from policysearch.problems.declared import declared_value


class Choices(ABC):
    """One kind of action, as rules see it.

    Attributes:
        variables: all that a rule may ask about a unit.
        n_slots: the first dimension of the urgencies.
        n_units: their second dimension: the number of sites, or 1.
        usual: the choice where no rule applies, unless the user names another. At sites there is none.
    """

    variables: tuple[Variable, ...]
    n_slots: int
    n_units = 1
    usual: Choice | None

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.variables = problem.variables

    def read(self, states: Array, rows: Sequence[int]) -> Array:
        """These variables' values, as floats (rows, units, episodes)."""
        return self.problem.observe(states).take(rows, axis=0).astype(float, copy=False)[:, None]

    @abstractmethod
    def slot(self, choice: Choice) -> int: ...

    @abstractmethod
    def from_json(self, record: Any) -> Choice: ...

    @abstractmethod
    def to_json(self, choice: Choice) -> Any: ...

    def in_words(self, choice: Choice) -> str:
        return str(self.to_json(choice))

    def decide(self, menu: AllowedActions, urgencies: Array, settings: Array, owners: Array) -> Array:
        """The actions: the most urgent that the menu allows.

        Args:
            settings: (lists, ranks, levers), the choice of each list's rule of each rank, where those are settings.
            owners: (episodes,), each one's list.
        """
        return menu.best(urgencies.reshape(-1, urgencies.shape[-1]))

    @abstractmethod
    def taken(self, urgencies: Array, actions: Array) -> Array:
        """(units, episodes): the urgency of what was done."""


class NamedChoices(Choices):
    """One of a list of actions. A rule whose action is not allowed is passed over.

    Attributes:
        fallbacks: those that a search may take as `otherwise`: those allowed in a spread of states, if there are any.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.names = problem.actions.options
        self.n_slots = len(self.names)
        everywhere = [action for action in range(self.n_slots) if problem.always_allows(action)]
        if not everywhere:
            everywhere = _allowed_throughout(problem, probe_states(problem))
        self.fallbacks = everywhere or list(range(self.n_slots))
        self.usual = problem.actions.idle if problem.actions.idle in self.fallbacks else self.fallbacks[0]

    def slot(self, choice: Choice) -> int:
        assert isinstance(choice, int)
        return choice

    def from_json(self, record: Any) -> Choice:
        (name,) = as_labels([record])
        check_choice("action", name, self.names)
        return self.names.index(name)

    def to_json(self, choice: Choice) -> Any:
        return self.names[self.slot(choice)]

    def taken(self, urgencies: Array, actions: Array) -> Array:
        return np.take_along_axis(urgencies[:, 0], actions[None], axis=0)


class LeverChoices(Choices):
    """A setting for every lever. All settings are allowed, so one slot will do."""

    n_slots = 1

    def __init__(self, problem: Problem, space: Levers) -> None:
        super().__init__(problem)
        self.space = space
        self.usual = tuple(space.resting[:, 0].tolist())

    def slot(self, choice: Choice) -> int:
        return 0

    def from_json(self, record: Any) -> Choice:
        names = [lever.name for lever in self.space.levers]
        if not isinstance(record, Mapping) or set(record) != set(names):
            example = ", ".join(f"{name}: ..." for name in names)
            raise PolicySearchError(f"A rule sets every lever, and {record!r} does not; write it as {{{example}}}.")
        settings = np.array([declared_value(x, record[x.name], "A rule's lever") for x in self.space.levers])
        if not self.space.permits(settings[:, None]).all():
            raise PolicySearchError(f"A rule {self.space.explain_refusal(settings, 'it applies')}; correct it.")
        return tuple(settings.tolist())

    def to_json(self, choice: Choice) -> Any:
        return {name: column.item() for name, column in self.space.columns(np.array(choice)[:, None]).items()}

    def in_words(self, choice: Choice) -> str:
        return self.space.describe(np.array(choice))

    def decide(self, menu: AllowedActions, urgencies: Array, settings: Array, owners: Array) -> Array:
        return np.ascontiguousarray(settings[owners, urgencies[0, 0].astype(int)].T)

    def taken(self, urgencies: Array, actions: Array) -> Array:
        return urgencies[0]


class SiteChoices(Choices):
    """A treatment for each site. One that is not allowed or cannot be afforded is passed over."""

    problem: SiteProblem
    usual = None

    def __init__(self, problem: SiteProblem) -> None:
        super().__init__(problem)
        self.readings = problem.site_conditions()
        self.variables = tuple(reading.variable for reading in self.readings)
        self.n_slots = len(problem.treatments) - 1
        self.n_units = len(problem.sites)
        self.order, self.order_words = problem.site_order()
        self.places = np.argsort(self.order)  # of each site in that order

    def read(self, states: Array, rows: Sequence[int]) -> Array:
        values = np.empty((len(rows), self.n_units, states.shape[-1]))
        for row, out in zip(rows, values, strict=True):
            out[:] = self.readings[row].read(states)
        return values

    def slot(self, choice: Choice) -> int:
        assert isinstance(choice, int)
        return choice - 1

    def from_json(self, record: Any) -> Choice:
        (name,) = as_labels([record])
        check_choice("treatment", name, self.problem.treatments[1:])
        return self.problem.treatments.index(name)

    def to_json(self, choice: Choice) -> Any:
        return self.problem.treatments[self.slot(choice) + 1]

    def decide(self, menu: AllowedActions, urgencies: Array, settings: Array, owners: Array) -> Array:
        """A menu takes the first of equally urgent sites, so it is given them in the problem's order."""
        assert isinstance(menu, AllowedTreatments)
        if np.array_equal(self.order, np.arange(self.n_units)):
            return menu.best(urgencies)
        reordered = replace(menu, costs=menu.costs.take(self.order, axis=1))
        return reordered.best(urgencies.take(self.order, axis=1)).take(self.places, axis=0)

    def taken(self, urgencies: Array, actions: Array) -> Array:
        return np.take_along_axis(urgencies, (actions - 1).clip(min=0)[None], axis=0)[0] * (actions > 0)


def _allowed_throughout(problem: Problem, states: Array) -> list[int]:
    menu = problem.menu(states)
    actions = range(len(problem.actions.options))
    return [action for action in actions if menu.permits(np.full(states.shape[-1], action, np.int32)).all()]


def choices_of(problem: Problem) -> Choices:
    if isinstance(problem, SiteProblem):
        return SiteChoices(problem)
    if isinstance(problem.actions, Levers):
        return LeverChoices(problem, problem.actions)
    if problem.actions.exclusive:
        return NamedChoices(problem)
    raise PolicySearchError(
        f"The policy rules takes named actions, sets levers or treats sites, and the actions of {problem.name} are of "
        "another kind; use policy=linear."
    )
