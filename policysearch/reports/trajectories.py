"""Where a surveyed state is likely to go, under each of the policies that are compared."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from policysearch.numerics.compute import Array
from policysearch.reports.style import COLOURS, new_figure, styled


@styled
def draw_trajectories(paths: Mapping[str, Array], measures: Sequence[str], title: str) -> Figure:
    """A panel for each measure, with a line and a band for each policy.

    Args:
        paths: for up to three policies, by name, an array (steps, 3, measures) of the mean and the 10th and 90th
            percentiles.
    """
    columns = min(3, len(measures))
    rows = math.ceil(len(measures) / columns)
    colours = (COLOURS[2], COLOURS[0], COLOURS[3])[-len(paths) :]
    figure = new_figure(title, max(7, 3.7 * columns), 1.2 + 2.8 * rows)
    for i, measure in enumerate(measures):
        axes = figure.add_subplot(rows, columns, i + 1)
        for (name, path), colour in zip(paths.items(), colours, strict=True):
            mean, low, high = path[..., i].T
            axes.plot(mean, color=colour, label=name)
            axes.fill_between(np.arange(len(path)), low, high, color=colour, alpha=0.15, linewidth=0)
        axes.set(title=measure[:40], xlabel="steps from now")
        axes.locator_params("x", integer=True)
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, title="the mean, and 8 of 10 futures")
    return figure
