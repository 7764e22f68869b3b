"""The event of a limit on risk, and where a problem's states, actions or steps show it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from policysearch.core.problem import Problem, Step
from policysearch.core.random import Draws, Stream
from policysearch.core.risk import RiskLimit
from policysearch.core.text import as_labels
from policysearch.core.variables import ENDED, Variable
from policysearch.errors import PolicySearchError, check_choice, check_number
from policysearch.numerics.compute import Array


@dataclass(frozen=True)
class Event:
    """Whether a year ends in the event of `risk`.

    Attributes:
        source: what its variable depends on: the state in which the year ends, the year's first state and action, or
            the luck of its step too.
        row: the position among `problem.all_variables()`, if it is one of those.
        by_category: for a categorical variable, whether each category is in the event.
    """

    risk: RiskLimit
    source: Literal["state", "action", "step"]
    row: int | None = None
    by_category: tuple[bool, ...] = ()

    @classmethod
    def of(cls, problem: Problem, risk: RiskLimit) -> "Event":
        """Find the risk's variable among all that the problem measures."""
        name = risk.variable
        variables = problem.all_variables()
        for row, variable in enumerate(variables):
            if variable.name == name:
                return cls(risk, "state", row, _categories_in_event(variable, risk))

        states = problem.start(Draws.for_episodes(0, Stream.MONITORING, range(1)))
        of_states = problem.state_measures(states)
        of_actions = problem.action_measures(states, problem.idle_rule()(states))
        names = [*of_states, *of_actions, *problem.step_measures, "reward", *(variable.name for variable in variables)]
        check_choice("variable or measure, for risk.variable, called", name, dict.fromkeys(names))
        _check_numeric(risk)
        if name in of_states:
            return cls(risk, "state")
        return cls(risk, "action" if name in of_actions else "step")

    def in_states(self, problem: Problem, states: Array) -> Array:
        """For an event of states: (episodes,), which of these are in it."""
        name = self.risk.variable
        values = problem.state_measures(states)[name] if self.row is None else problem.reveal(states)[self.row]
        if np.isnan(values).any():
            raise PolicySearchError(
                f"{problem.name} does not keep {name} once an episode has ended, so its risk is unknown; limit the "
                "risk of the ending itself (in a table, risk.variable=episode risk.equals=ended)."
            )
        if self.by_category:
            return np.take(self.by_category, values.astype(int))
        return self.risk.holds(values)

    def in_actions(self, problem: Problem, states: Array, actions: Array) -> Array:
        """For an event of actions: (episodes,), which of these are in it."""
        return self.risk.holds(problem.action_measures(states, actions)[self.risk.variable])

    def in_year(self, problem: Problem, states: Array, actions: Array, step: Step) -> Array:
        """(episodes,): whose year, from these states by these actions, is in the event."""
        if self.source == "state":
            return self.in_states(problem, step.states)
        if self.source == "action":
            return self.in_actions(problem, states, actions)
        return self.risk.holds(step.all_measures[self.risk.variable])

    def after_the_end(self, in_last_year: Array) -> Array:
        """The same for the years after an episode has ended. Its state stays, and nothing is caught, spent or paid."""
        if self.source == "state":
            return in_last_year
        return self.risk.holds(np.zeros(len(in_last_year)))


def _categories_in_event(variable: Variable, risk: RiskLimit) -> tuple[bool, ...]:
    """Nothing for a numeric variable. An event that a whole or categorical one can never meet is refused."""
    if not variable.categories:
        _check_numeric(risk)
        ends = np.array([variable.low, variable.high])
        is_possible = risk.holds(ends).any() if risk.equals is None else ends[0] <= risk.equals <= ends[1]
        if variable.whole and not is_possible:
            raise _impossible(risk, f"runs from {variable.low:g} to {variable.high:g}")
        return ()
    if ENDED in variable.categories and risk.equals not in (ENDED, "ended"):
        raise PolicySearchError(
            f"The model does not keep the {variable.name} in which an episode ends, so that risk is unknown; set "
            f"risk.equals=ended for the risk of ending, or let the model stay in its last state."
        )
    if risk.equals is not None:
        (wanted,) = as_labels([ENDED if ENDED in variable.categories else risk.equals])
        check_choice(f"value of {variable.name}, for risk.equals, called", wanted, variable.categories)
        return tuple(category == wanted for category in variable.categories)
    try:
        numbers = np.array(variable.categories, float)
    except ValueError:
        raise PolicySearchError(
            f"{variable.name} has categories, which have no order; name one, as risk.equals={variable.categories[0]}."
        ) from None
    if not risk.holds(numbers).any():
        raise _impossible(risk, f"runs from {numbers.min():g} to {numbers.max():g}")
    return tuple(risk.holds(numbers).tolist())


def _check_numeric(risk: RiskLimit) -> None:
    if risk.equals is not None:
        check_number("risk.equals", risk.equals)


def _impossible(risk: RiskLimit, values: str) -> PolicySearchError:
    remedy = "below and above leave out the number itself, so move it, or use risk.equals"
    if risk.equals is not None:
        remedy = "set risk.equals to one of those"
    return PolicySearchError(f"No year can have {risk.event}, as it {values}; {remedy}.")
