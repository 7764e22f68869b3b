"""Bayesian optimization of one parameter, at a few stages."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from policysearch.optimizers.gp_ei import Belief
from policysearch.reports.footer import add_footer, keys_of
from policysearch.reports.style import COLOURS, new_figure, styled


@styled
def draw_beliefs(beliefs: Sequence[Belief], title: str) -> Figure:
    """Two panels for each stage: the Gaussian process above, and its Expected Improvement below."""
    columns = 1 if len(beliefs) % 2 else 2
    rows = len(beliefs) // columns
    figure = new_figure(title, height=0.5 + 2.8 * rows)
    grid = figure.subplots(2 * rows, columns, sharex=True, squeeze=False, height_ratios=(3, 1) * rows)
    upper = grid[::2].ravel()
    lower = grid[1::2].ravel()
    low, high = beliefs[-1].values.min(), beliefs[-1].values.max()
    padding = 0.15 * (high - low) or 1
    for above, below, belief in zip(upper, lower, beliefs, strict=True):
        _draw_posterior(above, belief)
        above.set_ylim(low - padding, high + padding)
        _draw_improvement(below, belief)
    for above, below in zip(upper[::columns], lower[::columns], strict=True):
        above.set_ylabel("value")
        below.set_ylabel("EI")
    for below in lower[-columns:]:
        below.set_xlabel(beliefs[-1].parameter)
    add_footer(figure, keys_of(figure), ["EI: Expected Improvement."])
    return figure


def _draw_posterior(axes: Axes, belief: Belief) -> None:
    axes.plot(belief.grid, belief.mean, color=COLOURS[0], label="the GP's mean")
    axes.fill_between(belief.grid, belief.low, belief.high, color=COLOURS[0], alpha=0.2, linewidth=0, label="95 % band")
    axes.plot(belief.points, belief.values, "k.", label="sampled values")
    axes.set_title(f"After {len(belief.points)} evaluations")


def _draw_improvement(axes: Axes, belief: Belief) -> None:
    axes.fill_between(belief.grid, belief.improvement, color=COLOURS[2], alpha=0.5)
    best = belief.improvement.argmax()
    axes.plot(belief.grid[best], belief.improvement[best], "v", color=COLOURS[3], label="the most promising")
    axes.set_yticks([])
