"""The figure of a policy, in the form that suits its problem."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from policysearch.core.action_check import checked
from policysearch.core.policy import Policy
from policysearch.core.problem import FiniteProblem
from policysearch.core.spaces import NamedActions, action_labels
from policysearch.ecosystems.tamarisk.figure import draw_river_policy
from policysearch.ecosystems.tamarisk.model import Tamarisk
from policysearch.reports.sites import draw_site_policy
from policysearch.reports.states import LEGEND_UP_TO, draw_amounts, draw_states
from policysearch.reports.style import new_figure, palette, styled
from policysearch.reports.usage import watch

STEPS = 25


def draw_policy(policy: Policy, title: str) -> Figure:
    problem = policy.problem
    if isinstance(problem, Tamarisk):
        return draw_river_policy(problem, policy, title)
    if any(variable.site is not None for variable in problem.variables):
        return draw_site_policy(policy, title)
    if isinstance(problem, FiniteProblem) and not problem.too_large() and len(problem.variables) <= 2:
        return _draw_action_map(problem, policy, title)
    return _draw_actions_over_time(policy, title)


@styled
def _draw_action_map(problem: FiniteProblem, policy: Policy, title: str) -> Figure:
    """A policy with a table for each year is drawn for four of them, closer together toward the end."""
    space, states = problem.actions, problem.list_states()
    values = problem.observe(states)
    assert isinstance(space, NamedActions)
    horizon = 1 if policy.stationary else problem.objective.horizon or 1
    years = sorted({0, *(max(0, horizon - left) for left in (horizon // 4 + 1, horizon // 10 + 1, 1))})
    figure = new_figure(title, *((8, 4.8) if len(years) == 1 else (11, 7)))
    for place, year in enumerate(years, 1):
        axes = figure.add_subplot(*((1, 1) if len(years) == 1 else (2, 2)), place)
        actions, amounts = checked(problem, states, policy.act(states, year)), space.amounts
        if len(problem.variables) == 1 and amounts is not None and len(amounts) > LEGEND_UP_TO:
            draw_amounts(axes, problem.variables[0], values[0], np.take(amounts, actions))
        else:
            draw_states(axes, problem.variables, values, actions, space.names, "action")
        axes.set_title("" if policy.stationary else f"Year {year + 1} of {horizon}")
    return figure


@styled
def _draw_actions_over_time(policy: Policy, title: str) -> Figure:
    space = policy.problem.actions
    assert isinstance(space, NamedActions)
    counts = np.array([np.bincount(t.actions, minlength=len(space.names)) for t in watch(policy, STEPS)])
    shares, used = counts / counts[0].sum(), np.flatnonzero(counts.any(axis=0))
    figure = new_figure(title)
    axes, bottom = figure.subplots(), np.zeros(len(counts))
    bars: list[Any] = []
    for action, colour in zip(used, palette(len(used)), strict=True):
        bars.append(axes.bar(np.arange(1, len(counts) + 1), shares[:, action], bottom=bottom, color=colour))
        bottom += shares[:, action]
    axes.set(xlabel="step", ylabel="share of episodes")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(bars[:20], action_labels(space, used)[:20].tolist(), title="action", loc="outside right center")
    return figure
