"""The figure of a policy that sets levers or reads continuous variables, over the states that it visits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from policysearch.core.action_check import checked
from policysearch.core.levers import Levers
from policysearch.core.policy import Policy
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.numerics.interpolation import grid_nodes
from policysearch.reports.states import draw_states, label_axis
from policysearch.reports.style import COLOURS, GREY, new_figure, styled
from policysearch.reports.usage import watch

STEPS = 150
MOST_LEVERS = 4
MOST_VARIABLES = 4
MOST_DOTS = 1500
POINTS = (0, 400, 120)  # along each axis, by the number of variables


@styled
def draw_levers(policy: Policy, title: str) -> Figure:
    """A row for each lever: a curve for one variable, a map for two, and otherwise its settings in some episodes."""
    problem = policy.problem
    steps = list(watch(policy, STEPS))
    visited = np.hstack([problem.observe(step.states) for step in steps])
    taken = np.atleast_2d(np.concatenate([step.actions for step in steps], axis=-1))
    dots = np.random.default_rng(0).permutation(visited.shape[1])[:MOST_DOTS]
    space = problem.actions
    levers = (
        space.levers[:MOST_LEVERS] if isinstance(space, Levers) else [Variable.categorical("action", space.options)]
    )
    axes = _axes(problem.variables, visited, starts=problem.observe(steps[0].states))
    settings = _settings_on(policy, axes)

    shown = problem.variables[:MOST_VARIABLES]
    columns = len(shown) if settings is None else 1
    title += "" if policy.stationary or settings is None else ", in the first year"
    figure = new_figure(title, max(8, 3.2 * columns), 1.4 + 3.4 * len(levers))
    panels = figure.subplots(len(levers), columns, squeeze=False, sharey="row")
    for row, lever in enumerate(levers):
        if settings is None:
            for panel, variable, values in zip(panels[row], shown, visited, strict=False):
                panel.scatter(values[dots], taken[row, dots], s=6, color=COLOURS[0], alpha=0.3, linewidths=0)
                label_axis(panel.xaxis, variable)
            label_axis(panels[row, 0].yaxis, lever)
        elif len(axes) == 1:
            _draw_curve(panels[row, 0], shown[0], lever, axes[0], settings[row], visited[0])
        else:
            _draw_map(panels[row, 0], shown, lever, axes, settings[row], visited[:, dots])
    captions = (
        "Each dot is a step of a simulated episode.",
        "Grey: how often each value is met, in any year.",
        "Dots: states that are met.",
    )
    figure.supxlabel(captions[0 if settings is None else len(axes)], fontsize=9, color=COLOURS[7])
    return figure


@styled
def draw_settings(policy: Policy, title: str) -> Figure:
    """Where each lever of a problem without variables stands within its range."""
    problem = policy.problem
    assert isinstance(problem.actions, Levers)
    levers = problem.actions.levers[: 5 * MOST_LEVERS]
    settings = policy.act(np.empty((0, 1)))[:, 0]
    figure = new_figure(title, height=1 + 0.8 * len(levers))
    for panel, lever, setting in zip(figure.subplots(len(levers), squeeze=False)[:, 0], levers, settings, strict=False):
        panel.plot([lever.low, lever.high], [0, 0], color=GREY, linewidth=6)
        panel.plot(setting, 0, "o", color=COLOURS[0], markersize=11)
        label_axis(panel.xaxis, lever)
        panel.set(xlabel="", yticks=[0], yticklabels=[lever.name])
        panel.spines["left"].set_visible(False)
    return figure


def _axes(variables: tuple[Variable, ...], visited: Array, starts: Array) -> list[Array]:
    """The values at which to draw one or two variables: a little more than is visited. With more, none."""
    if len(variables) >= len(POINTS):
        return []
    axes = []
    for variable, values, start in zip(variables, visited, np.median(starts, axis=1), strict=True):
        least, most = np.quantile(values, [0.005, 0.99])
        least, most = min(least, start), max(most, start)
        margin = 0.15 * (most - least) or 0.1 * (variable.high - variable.low)
        low = max(least - margin, min(least, variable.low))
        high = min(most + margin, max(most, variable.high))
        axis = np.linspace(low, high, POINTS[len(variables)])
        axes.append(
            np.arange(len(variable.categories), dtype=float)
            if variable.categories
            else np.unique(axis.round() if variable.whole else axis)
        )
    return axes


def _settings_on(policy: Policy, axes: list[Array]) -> Array | None:
    """(levers, nodes), or None where the problem cannot be put into such states."""
    if not axes:
        return None
    problem = policy.problem
    try:
        states = problem.states_from(grid_nodes(axes))
        return np.atleast_2d(checked(problem, states, policy.act(states)))
    except PolicySearchError:
        return None


def _draw_curve(panel: Axes, variable: Variable, lever: Variable, axis: Array, settings: Array, visited: Array) -> None:
    behind = panel.twinx()
    edges = np.linspace(axis[0], axis[-1], 51)
    if variable.discrete:  # each bar holds equally many values
        width = np.ceil(edges[1] - edges[0]) or 1
        edges = np.arange(axis[0] - 0.5, axis[-1] + width, width)
    behind.hist(visited, bins=edges.tolist(), color=GREY, alpha=0.6)
    behind.set_axis_off()
    panel.set_zorder(1)
    panel.patch.set_visible(False)
    is_stepped = lever.discrete or variable.discrete
    panel.plot(axis, settings, color=COLOURS[0], linewidth=2.5, drawstyle="steps-mid" if is_stepped else "default")
    label_axis(panel.xaxis, variable)
    label_axis(panel.yaxis, lever)


def _draw_map(
    panel: Axes, variables: tuple[Variable, ...], lever: Variable, axes: list[Array], settings: Array, visited: Array
) -> None:
    if lever.categories:
        draw_states(panel, variables, grid_nodes(axes), settings.astype(int), lever.categories, lever.name)
    else:
        mesh = panel.pcolormesh(*axes, settings.reshape(len(axes[0]), -1).T, cmap="YlGnBu", shading="nearest")
        panel.figure.colorbar(mesh, ax=panel, label=lever.name)
        label_axis(panel.xaxis, variables[0])
        label_axis(panel.yaxis, variables[1])
    limits = {"xlim": panel.get_xlim(), "ylim": panel.get_ylim()}
    panel.scatter(visited[0], visited[1], s=5, color=COLOURS[3], alpha=0.5, linewidths=0)
    panel.set(**limits)
