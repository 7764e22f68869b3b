"""What will happen under a policy: the spread of each measure, year by year."""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from policysearch.core.policy import Policy
from policysearch.core.problem import Problem, Step
from policysearch.core.random import Draws, Stream
from policysearch.core.risk import RiskLimit
from policysearch.core.sites import SiteProblem
from policysearch.numerics.compute import Array
from policysearch.simulation.rollouts import Schedule, Start, Transition, actor, unroll

YEARS = (20, 100)  # the fewest and the most, where there is no horizon
LONGEST = 200  # years of a horizon
FADED = 0.05  # the discount up to which years are shown
USUAL_STEPS = 500_000  # of a small built-in model
EPISODES = (50, 2000)
MOST_MEASURES = 50  # of states
ENDED = "share of futures that have ended"
IN_EVENT = "chance of {}"
EVER_IN_EVENT = "chance of {} so far"


class Outlook(NamedTuple):
    """One policy's futures.

    Attributes:
        table: a row for each `measure` and `year`, with the `mean`, the `median`, and the 10th and 90th percentiles,
            `low` and `high`. A state is that at the year's end, and has a year 0 too. A future that has ended keeps its
            last state, and its other measures are 0. A chance has only a mean.
        rewards: (years, episodes), with any terminal reward.
        budget_binds: at sites, the share of the steps in which the budget ruled out some further treatment.
    """

    table: pd.DataFrame
    rewards: Array
    budget_binds: float | None


def usual_years(problem: Problem, first_step: int = 0) -> int:
    objective = problem.objective
    if objective.horizon:
        return min(objective.horizon - first_step, LONGEST)
    return int(np.clip(objective.episode_length(FADED), *YEARS))


def usual_episodes(problem: Problem, years: int) -> int:
    """As many as take a moment."""
    return int(np.clip(USUAL_STEPS / problem.effort / years, *EPISODES))


def outlook_of(policy: Policy, years: int, episodes: int, start: Start | None = None) -> Outlook:
    """From `start`, which has one state, or else from the problem's own. All policies meet the same luck."""
    problem = policy.problem
    draws = Draws.for_episodes(0, Stream.SCORING, range(episodes))
    first = start.repeated(episodes) if start else Start(problem.start(draws))
    levels = {name: [np.array(values, float)] for name, values in _state_measures(problem, first.states).items()}
    flows: dict[str, list[Array]] = {}
    in_event: list[Array] = []
    rewards = []
    ended = [0.0]  # the share of the episodes, by the end of each year
    binding = []
    for transition in unroll(problem, actor(policy), first, draws, Schedule(years)):
        running = transition.episodes
        for name, values in _state_measures(problem, transition.outcome.states).items():
            levels[name].append(_updated(levels[name][-1], running, values))
        of_year = {**problem.action_measures(transition.states, transition.actions), **transition.outcome.all_measures}
        for name, values in of_year.items():
            flows.setdefault(name, []).append(_updated(np.zeros(episodes), running, values))
        rewards.append(_updated(np.zeros(episodes), running, transition.outcome.rewards))
        ended.append(ended[-1] + _endings(transition.outcome) / episodes)
        if event := problem.risk_event:
            earlier = event.after_the_end(in_event[-1]) if in_event else np.zeros(episodes, bool)
            now = event.in_year(problem, transition.states, transition.actions, transition.outcome)
            in_event.append(_updated(earlier, running, now))
        if isinstance(problem, SiteProblem):
            binding.append(_is_budget_short(problem, transition))

    parts = _of_event(problem.risk_event.risk, np.array(in_event)) if problem.risk_event else []
    parts += [_spread(name, np.array(values), first_year=0) for name, values in levels.items()]
    parts += [_spread(name, np.array(values), first_year=1) for name, values in flows.items() if name not in levels]
    if any(ended):
        parts.append(_chances(ENDED, np.array(ended), first_year=0))
    table = pd.concat(parts, ignore_index=True)
    table.loc[table["measure"].isin(_category_measures(problem)), ["low", "median", "high"]] = np.nan
    budget_binds = float(np.concatenate(binding).mean()) if binding else None
    return Outlook(table, np.array(rewards), budget_binds)


def side_by_side(outlooks: Mapping[str, Outlook]) -> pd.DataFrame:
    """Their tables as one, with each one's name in a first column, `policy`."""
    tables = {name: outlook.table for name, outlook in outlooks.items()}
    return pd.concat(tables, names=["policy"]).reset_index(level="policy").reset_index(drop=True)


def added_chances(problem: Problem) -> list[str]:
    """The names of the rows that an outlook may add to the problem's own measures."""
    if problem.risk_event is None:
        return [ENDED]
    event = problem.risk_event.risk.event
    return [IN_EVENT.format(event), EVER_IN_EVENT.format(event), ENDED]


def _state_measures(problem: Problem, states: Array) -> dict[str, Array]:
    return dict(islice(problem.state_measures(states).items(), MOST_MEASURES))


def _category_measures(problem: Problem) -> list[str]:
    """Those whose mean is the chance of a category, as `variable_measures` names them."""
    return [f"{variable.name} is {name}" for variable in problem.all_variables() for name in variable.categories]


def _of_event(risk: RiskLimit, in_event: Array) -> list[pd.DataFrame]:
    """From an array (years, episodes)."""
    yearly = _chances(IN_EVENT.format(risk.event), in_event.mean(axis=1), first_year=1)
    if risk.measure == "share":
        return [yearly]
    so_far = np.logical_or.accumulate(in_event).mean(axis=1)
    return [_chances(EVER_IN_EVENT.format(risk.event), so_far, first_year=1), yearly]


def _endings(step: Step) -> int:
    """How many episodes end in this step, other than by reaching the horizon."""
    if step.done is None:
        return 0
    return int(step.done.sum() - (0 if step.at_horizon is None else step.at_horizon.sum()))


def _updated(values: Array, running: Array | slice, new: Array) -> Array:
    values = values.copy()
    values[running] = new
    return values


def _spread(measure: str, values: Array, first_year: int) -> pd.DataFrame:
    """From an array (years, episodes). NaN, where a model does not keep a state that has ended, is left out."""
    ordered = np.sort(values)  # which puts NaN last
    counts = (~np.isnan(values)).sum(axis=1)
    table = _chances(measure, np.nansum(values, axis=1) / np.where(counts, counts, np.nan), first_year)
    for column, share in (("low", 0.1), ("median", 0.5), ("high", 0.9)):
        table[column] = ordered[np.arange(len(values)), np.rint(share * (counts - 1)).astype(int)]
    return table


def _chances(measure: str, means: Array, first_year: int) -> pd.DataFrame:
    years = first_year + np.arange(len(means))
    blank = dict.fromkeys(("low", "median", "high"), np.nan)
    return pd.DataFrame({"measure": measure, "year": years, "mean": means} | blank)


def _is_budget_short(problem: SiteProblem, transition: Transition) -> Array:
    """(episodes,): whether what the plan leaves would not pay for the dearest treatment that is allowed."""
    menu = problem.menu(transition.states)
    dearest = menu.costs.max(axis=(0, 1), where=np.isfinite(menu.costs), initial=0)
    return menu.spending(transition.actions) + dearest > menu.budget
