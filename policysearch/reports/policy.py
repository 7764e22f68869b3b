"""The figure of a policy, in the form that suits its problem."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from policysearch.core.action_check import checked
from policysearch.core.levers import Levers
from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem, is_listable, require_listable
from policysearch.core.sites import SiteProblem
from policysearch.reports.levers import draw_levers, draw_settings
from policysearch.reports.site_history import draw_site_history
from policysearch.reports.site_map import draw_site_map
from policysearch.reports.states import LEGEND_UP_TO, draw_amounts, draw_states
from policysearch.reports.style import new_figure, palette, styled
from policysearch.reports.usage import watch

STEPS = 25


def draw_policy(policy: Policy, title: str) -> Figure:
    """The problem's own figure, or else a map, the action in each state, or the actions over time."""
    problem = policy.problem
    if figure := problem.figure(policy, title):
        return figure
    if isinstance(problem, SiteProblem):
        return draw_site_map(problem, policy, title)
    if any(variable.site is not None and variable.categories for variable in problem.variables):
        return draw_site_history(policy, title)
    if is_listable(problem) and problem.actions.exclusive and len(problem.variables) <= 2:
        return _draw_action_map(require_listable(problem), policy, title)
    if isinstance(problem.actions, Levers):
        return draw_levers(policy, title) if problem.variables else draw_settings(policy, title)
    is_continuous = not all(variable.discrete for variable in problem.variables)
    if is_continuous and problem.actions.exclusive and len(problem.variables) <= 2:
        return draw_levers(policy, title)
    return _draw_actions_over_time(policy, title)


@styled
def _draw_action_map(problem: FiniteProblem, policy: Policy, title: str) -> Figure:
    """A policy with a table for each year is drawn for four of them, closer together toward the end."""
    states = problem.list_states()
    values = problem.observe(states)
    amounts = problem.actions.amounts
    horizon = 1 if policy.stationary else problem.objective.horizon or 1
    years = sorted({0, *(max(0, horizon - left) for left in (horizon // 4 + 1, horizon // 10 + 1, 1))})
    figure = new_figure(title) if len(years) == 1 else new_figure(title, 11, 7)
    side = 1 if len(years) == 1 else 2
    for place, year in enumerate(years, start=1):
        axes = figure.add_subplot(side, side, place)
        actions = checked(problem, states, policy.act(states, year))
        if len(problem.variables) == 1 and amounts is not None and len(amounts) > LEGEND_UP_TO:
            draw_amounts(axes, problem.variables[0], values[0], np.take(amounts, actions))
        else:
            draw_states(axes, problem.variables, values, actions, problem.actions.options, "action")
        axes.set_title("" if policy.stationary else f"Year {year + 1} of {horizon}")
    return figure


@styled
def _draw_actions_over_time(policy: Policy, title: str) -> Figure:
    problem = policy.problem
    marks = [problem.menu(step.states).marks(step.actions) for step in watch(policy, STEPS)]
    shares = np.array([taken.sum(axis=1) for taken in marks]) / marks[0].shape[1]  # (steps, options)
    used = np.flatnonzero(shares.any(axis=0))

    figure = new_figure(title)
    axes = figure.subplots()
    steps = np.arange(1, len(shares) + 1)
    bottom = np.zeros(len(shares))
    bars: list[Any] = []
    for option, colour in zip(used, palette(len(used)), strict=True):
        bars.append(axes.bar(steps, shares[:, option], bottom=bottom, color=colour))
        bottom += shares[:, option]
    axes.set(xlabel="step", ylabel="share of episodes")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    names = [problem.actions.options[option] for option in used]
    figure.legend(bars[:LEGEND_UP_TO], names[:LEGEND_UP_TO], title="action", loc="outside right center")
    return figure
