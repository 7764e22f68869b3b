"""Bayesian optimization of one parameter, at a few stages."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from policysearch.optimizers.gp_ei import Belief
from policysearch.reports.style import COLOURS, new_figure, styled


@styled
def draw_beliefs(beliefs: Sequence[Belief], title: str) -> Figure:
    """A column for each stage: the Gaussian process above, and its Expected Improvement below."""
    figure = new_figure(title, width=2 + 3.3 * len(beliefs), height=5.6)
    upper, lower = figure.subplots(2, len(beliefs), sharex=True, squeeze=False, height_ratios=(3, 1))
    low, high = beliefs[-1].values.min(), beliefs[-1].values.max()
    padding = 0.15 * (high - low) or 1
    for above, below, belief in zip(upper, lower, beliefs, strict=True):
        _draw_posterior(above, belief)
        above.set_ylim(low - padding, high + padding)
        _draw_improvement(below, belief)
    upper[0].set_ylabel("value")
    lower[0].set_ylabel("Expected\nImprovement")
    upper_handles, upper_labels = upper[-1].get_legend_handles_labels()
    lower_handles, lower_labels = lower[-1].get_legend_handles_labels()
    figure.legend(upper_handles + lower_handles, upper_labels + lower_labels, loc="outside lower center", ncols=4)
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
    axes.set(xlabel=belief.parameter, yticks=[])
