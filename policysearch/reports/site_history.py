"""What becomes of each site under a policy, step by step."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.numerics.compute import Array
from policysearch.reports.style import COLOURS, new_figure, styled
from policysearch.reports.usage import watch

STEPS = 40
LABELLED_UP_TO = 40  # sites
SETTLED = 0.002  # a share this near to its last value has stopped changing

Panels = dict[tuple[str, int], list[int]]  # for a category's name and code, the rows of the variables that have it


@styled
def draw_site_history(policy: Policy, title: str) -> Figure:
    """A panel for each category, but the first, of the sites' variables, such as infested or reserved."""
    problem = policy.problem
    panels = _list_panels(problem)
    shares = _simulate_shares(policy, panels)
    first_panel_rows = next(iter(panels.values()))
    sites = [problem.variables[row].name for row in first_panel_rows]

    width = 1.5 + 3.6 * len(panels)
    height = min(2.6 + 0.24 * len(sites), 12)
    figure = new_figure(title, width, height)
    row_of_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for i, (axes, (category, _)) in enumerate(zip(row_of_axes, panels, strict=True)):
        shades = LinearSegmentedColormap.from_list(category, ["white", COLOURS[i % len(COLOURS)]])
        image = axes.imshow(shares[:, i].T, shades, aspect="auto", vmin=0, vmax=1, interpolation="nearest")
        axes.set(title=category, xlabel="steps taken")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        label = "share of running episodes"
        figure.colorbar(image, ax=axes, location="bottom", format=PercentFormatter(1), label=label, shrink=0.8)
    if len(sites) <= LABELLED_UP_TO:
        row_of_axes[0].set_yticks(range(len(sites)), sites)
    return figure


def _list_panels(problem: Problem) -> Panels:
    panels: Panels = {}
    for row, variable in enumerate(problem.variables):
        if variable.site is not None:
            for code, category in enumerate(variable.categories[1:], start=1):
                panels.setdefault((category, code), []).append(row)
    return panels


def _simulate_shares(policy: Policy, panels: Panels) -> Array:
    """The share of running episodes with each site in each category: (steps, panels, sites), until they settle."""
    by_step = []
    for transition in watch(policy, STEPS + 1):
        values = policy.problem.observe(transition.states)
        by_step.append([(values[rows] == code).mean(axis=1) for (_, code), rows in panels.items()])
    shares = np.array(by_step)
    distance_from_last = np.abs(shares - shares[-1]).max(axis=(1, 2))
    last_unsettled = np.flatnonzero(distance_from_last > SETTLED).max(initial=0)
    return shares[: last_unsettled + 3]
