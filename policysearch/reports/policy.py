"""The figure of a policy, in the form that suits its problem."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from policysearch.core.levers import Levers
from policysearch.core.policy import Policy
from policysearch.core.sites import SiteProblem
from policysearch.reports.footer import Key, add_footer
from policysearch.reports.levers import draw_levers, draw_settings
from policysearch.reports.site_history import draw_site_history
from policysearch.reports.site_map import draw_site_map
from policysearch.reports.states import LEGEND_UP_TO
from policysearch.reports.style import new_figure, palette, styled
from policysearch.reports.usage import watch

STEPS = 25


def draw_policy(policy: Policy, title: str) -> Figure:
    """The problem's own figure, or else a map of its sites, or the action against the variables.

    Actions are drawn over time only where there are no variables, or where they are neither a list nor levers.
    """
    problem = policy.problem
    if figure := problem.figure(policy, title):
        return figure
    if isinstance(problem, SiteProblem):
        return draw_site_map(problem, policy, title)
    if any(variable.site is not None and variable.categories for variable in problem.variables):
        return draw_site_history(policy, title)
    if isinstance(problem.actions, Levers):
        return draw_levers(policy, title) if problem.variables else draw_settings(policy, title)
    if problem.actions.exclusive and problem.variables:
        return draw_levers(policy, title)
    return _draw_actions_over_time(policy, title)


@styled
def _draw_actions_over_time(policy: Policy, title: str) -> Figure:
    problem = policy.problem
    marks = [problem.menu(step.states).marks(step.actions) for step in watch(policy, STEPS)]
    shares = np.array([taken.sum(axis=1) for taken in marks]) / marks[0].shape[1]  # (steps, options)
    used = np.flatnonzero(shares.any(axis=0))

    figure = new_figure(title)
    axes = figure.subplots()
    edges = np.arange(len(shares) + 1) + 0.5
    bottom = np.zeros(len(shares))
    keys: list[Key] = []
    for option, colour in zip(used, palette(len(used)), strict=True):
        top = bottom + shares[:, option]
        band = axes.stairs(top, edges, baseline=bottom, fill=True, color=colour)
        keys.append((band, problem.actions.options[option]))
        bottom = top
    caption = []
    if not keys:
        axes.plot(edges, np.zeros(len(edges)), clip_on=False)
        axes.set_ylim(0, 1)
        caption.append(f"Nothing is done in the first {len(shares)} steps.")
    axes.set(xlabel="step", ylabel="share of episodes")
    axes.locator_params("x", integer=True)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_footer(figure, keys[:LEGEND_UP_TO], caption)
    return figure
