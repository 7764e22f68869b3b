"""Each episode's own risk: the share of its years that were in the event, or whether any was."""

import numpy as np

from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.simulation.rollouts import Schedule, Transition


class RiskTally:
    """It is told each step of a batch that is not thinned.

    Args:
        out: (episodes,) zeros, which become the `risks`, from 0 to 1. Their mean estimates the policy's risk.
    """

    def __init__(self, problem: Problem, schedule: Schedule, out: Array) -> None:
        assert problem.risk_event is not None
        self.problem = problem
        self.event = problem.risk_event
        self.risks = out
        if self.event.risk.measure == "share":
            self._shares = problem.objective.year_shares(schedule.horizon)
            self._shares_left = (1 - self._shares.cumsum()).clip(0)
        else:
            check_samplable(problem)

    def add(self, transition: Transition) -> None:
        event = self.event
        in_event = event.in_year(self.problem, transition.states, transition.actions, transition.outcome)
        done = transition.outcome.done
        if event.risk.measure == "ever":
            horizon = self.problem.objective.horizon
            if done is not None and horizon and transition.age + 1 < horizon:
                in_event = in_event | (done & event.after_the_end(in_event))
            self.risks[transition.episodes] = np.maximum(self.risks[transition.episodes], in_event)
            return
        self.risks[transition.episodes] += self._shares[transition.step] * in_event
        if done is not None and done.any():
            stays = done & event.after_the_end(in_event)
            self.risks[transition.episodes] += self._shares_left[transition.step] * stays


def shows_in_episodes(problem: Problem) -> bool:
    """False for a risk that episodes, which must be cut off somewhere, would show too low."""
    objective = problem.objective
    has_last_year = bool(objective.horizon or objective.until_absorption)
    return has_last_year or problem.risk_event is None or problem.risk_event.risk.measure == "share"


def check_samplable(problem: Problem) -> None:
    if not shows_in_episodes(problem):
        raise PolicySearchError(
            "The chance that an event ever happens needs a last year; set problem.horizon, such as 100, or use "
            "risk.measure=share."
        )
