"""The figure of a policy, in the form that suits its problem."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from policysearch.core.policy import Policy
from policysearch.core.spaces import NamedActions, action_labels
from policysearch.problems.tabular import TabularProblem
from policysearch.problems.tamarisk.model import Tamarisk
from policysearch.reports.river import draw_river_policy
from policysearch.reports.states import draw_states
from policysearch.reports.style import new_figure, palette, styled
from policysearch.reports.usage import watch

STEPS = 25


def draw_policy(policy: Policy, title: str) -> Figure:
    problem = policy.problem
    if isinstance(problem, Tamarisk):
        return draw_river_policy(problem, policy, title)
    if isinstance(problem, TabularProblem) and len(problem.variables) <= 2:
        return _draw_action_map(problem, policy, title)
    return _draw_actions_over_time(policy, title)


@styled
def _draw_action_map(problem: TabularProblem, policy: Policy, title: str) -> Figure:
    figure = new_figure(title + (", first decision" if problem.objective.horizon else ""))
    actions = policy.act(problem.list_states())
    draw_states(figure.subplots(), problem.variables, problem.values, actions, problem.actions.names, "action")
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
