"""What becomes of each site under a policy, step by step."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator, PercentFormatter

from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.sites import SiteProblem
from policysearch.numerics.compute import Array
from policysearch.reports.footer import add_footer
from policysearch.reports.lettering import fold, list_names, shorten
from policysearch.reports.style import add_panels, new_figure, styled
from policysearch.reports.usage import watch

STEPS = 40
LABELLED_UP_TO = 40  # sites; of more, some at even intervals are named
STACKED_UP_TO = 8  # sites; panels of more stand two abreast
ROW_HEIGHT = 0.19  # inches
SETTLED = 0.002  # a share this near to its last value has stopped changing

Category = tuple[str, int]  # its name and its code
Panels = dict[Category, list[int]]  # the rows of the variables that have each


@styled
def draw_site_history(policy: Policy, title: str) -> Figure:
    """A panel for each category, but the first, of the sites' variables, such as infested or reserved.

    One that no site ever has is named in the caption instead.
    """
    problem = policy.problem
    panels = _list_panels(problem)
    shares = _simulate_shares(policy, panels)
    shown = [category for category in panels if shares[category].any()] or list(panels)[:1]
    names = [_site_names(problem, panels[category]) for category in shown]
    most_sites = max(map(len, names))

    share_names = all(own == names[0] for own in names)
    columns = 2 if len(shown) > 1 and most_sites > STACKED_UP_TO and share_names else 1
    panel_height = 0.8 + ROW_HEIGHT * np.clip(most_sites, 4, LABELLED_UP_TO)
    figure = new_figure(title, height=1.1 + panel_height * math.ceil(len(shown) / columns))
    all_axes = add_panels(figure, len(shown), columns)
    for place, (axes, category) in enumerate(zip(all_axes, shown, strict=True)):
        image = _draw_panel(axes, shares[category], names[place] if place % columns == 0 else [])
        axes.set_title(fold(category[0], 50 // columns))
    label = "share of running episodes"
    figure.colorbar(image, ax=all_axes, location="bottom", format=PercentFormatter(1), label=label, aspect=35, pad=0.02)
    if never := [name for name, code in panels if not shares[name, code].any()]:
        add_footer(figure, caption=[f"At no site in these steps: {list_names(never)}."])
    return figure


def _draw_panel(axes: Axes, shares: Array, names: list[str]) -> AxesImage:
    """`shares` is (steps, sites)."""
    image = axes.imshow(shares.T, "Blues", aspect="auto", vmin=0, vmax=1, interpolation="nearest")
    axes.set_xlabel("steps taken")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    rows = range(0, len(names), math.ceil(len(names) / LABELLED_UP_TO) or 1)
    axes.set_yticks(rows, [shorten(names[row], 26) for row in rows])
    return image


def _site_names(problem: Problem, rows: list[int]) -> list[str]:
    """Of the sites that these variables describe. Where the problem has no names for them, the variables' own."""
    variables = [problem.variables[row] for row in rows]
    sites = [variable.site or 0 for variable in variables]
    if isinstance(problem, SiteProblem) and len(set(sites)) == len(sites):
        return [problem.sites.names[site] for site in sites]
    return [variable.name for variable in variables]


def _list_panels(problem: Problem) -> Panels:
    panels: Panels = {}
    for row, variable in enumerate(problem.variables):
        if variable.site is not None:
            for code, category in enumerate(variable.categories[1:], start=1):
                panels.setdefault((category, code), []).append(row)
    return panels


def _simulate_shares(policy: Policy, panels: Panels) -> dict[Category, Array]:
    """The share of running episodes with each site in each category, as (steps, sites), until they all settle."""
    by_step: dict[Category, list[Array]] = {category: [] for category in panels}
    for transition in watch(policy, STEPS + 1):
        values = policy.problem.observe(transition.states)
        for (name, code), rows in panels.items():
            by_step[name, code].append((values[rows] == code).mean(axis=1))
    shares = {category: np.array(steps) for category, steps in by_step.items()}
    together = np.hstack(list(shares.values()))
    distance_from_last = np.abs(together - together[-1]).max(axis=1)
    last_unsettled = np.flatnonzero(distance_from_last > SETTLED).max(initial=0)
    return {category: steps[: last_unsettled + 3] for category, steps in shares.items()}
