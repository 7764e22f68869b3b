"""The spread of a policy's returns."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from policysearch.reports.footer import add_footer, keys_of
from policysearch.reports.style import COLOURS, new_figure, styled
from policysearch.simulation.monte_carlo import Sample


@styled
def draw_outcomes(sample: Sample, title: str, label: str = "return of an episode") -> Figure:
    """A histogram of the episodes' returns, with their mean and that of the worst tenth. `label` names the axis."""
    figure = new_figure(title, height=3.8)
    axes = figure.subplots()
    low, high = sample.returns.min(), sample.returns.max()
    padding = 1e-6 * max(abs(low), abs(high), 1)
    counts, edges = np.histogram(sample.returns, bins=60, range=(low - padding, high + padding))
    axes.stairs(counts / counts.sum(), edges, fill=True, color=COLOURS[0], alpha=0.7)
    axes.axvline(sample.mean, color="black", label=f"mean ({sample.mean:.5g})")
    worst = sample.summary()["worst_tenth"]
    axes.axvline(worst, color=COLOURS[3], linestyle="--", label=f"mean of the worst tenth ({worst:.5g})")
    axes.set(xlabel=label, ylabel=f"share of {len(sample.returns):,} episodes")
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params("x", nbins=6)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_footer(figure, keys_of(figure))
    return figure
