"""Bayesian optimization of one parameter, at a few stages."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from policysearch.optimizers.gp_ei import Belief
from policysearch.reports.style import COLOURS, new_figure, styled


@styled
def draw_beliefs(beliefs: Sequence[Belief], title: str) -> Figure:
    figure = new_figure(title, 2 + 3.3 * len(beliefs), 5.6)
    grid = figure.subplots(2, len(beliefs), sharex=True, squeeze=False, height_ratios=(3, 1))
    for (above, below), belief in zip(grid.T, beliefs, strict=True):
        above.plot(belief.grid, belief.mean, color=COLOURS[0], label="the GP's mean")
        above.fill_between(
            belief.grid, belief.low, belief.high, color=COLOURS[0], alpha=0.2, linewidth=0, label="95 % band"
        )
        above.plot(belief.points, belief.values, "k.", label="sampled values")
        spread = 0.15 * (beliefs[-1].values.max() - beliefs[-1].values.min()) or 1
        above.set(
            title=f"After {len(belief.points)} evaluations",
            ylim=(beliefs[-1].values.min() - spread, beliefs[-1].values.max() + spread),
        )
        below.fill_between(belief.grid, belief.improvement, color=COLOURS[2], alpha=0.5)
        best = belief.improvement.argmax()
        below.plot(belief.grid[best], belief.improvement[best], "v", color=COLOURS[3], label="the most promising")
        below.set(xlabel=belief.parameter, yticks=[])
    grid[0, 0].set_ylabel("value")
    grid[1, 0].set_ylabel("Expected\nImprovement")
    keys, labels = (
        a + b for a, b in zip(above.get_legend_handles_labels(), below.get_legend_handles_labels(), strict=True)
    )
    figure.legend(keys, labels, loc="outside lower center", ncols=4)
    return figure
