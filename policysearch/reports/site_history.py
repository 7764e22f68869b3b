"""What becomes of each site under a policy, step by step."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from policysearch.core.policy import Policy
from policysearch.reports.style import COLOURS, new_figure, styled
from policysearch.reports.usage import watch

STEPS = 40
LABELLED_UP_TO = 40  # sites


@styled
def draw_site_history(policy: Policy, title: str) -> Figure:
    """A panel for each category, but the first, of the sites' variables, such as infested or reserved."""
    problem = policy.problem
    panels: dict[tuple[str, int], list[int]] = {}
    for row, variable in enumerate(problem.variables):
        for code, category in enumerate(variable.categories[1:] if variable.site is not None else (), 1):
            panels.setdefault((category, code), []).append(row)
    seen = (problem.observe(transition.states) for transition in watch(policy, STEPS + 1))
    shares = np.array([[(values[rows] == code).mean(axis=1) for (_, code), rows in panels.items()] for values in seen])
    changing = np.flatnonzero(np.abs(shares - shares[-1]).max(axis=(1, 2)) > 0.002)
    shares = shares[: changing.max(initial=0) + 3]
    sites = [problem.variables[row].name for row in next(iter(panels.values()))]

    figure = new_figure(title, 1.5 + 3.6 * len(panels), min(2.6 + 0.24 * len(sites), 12))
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
