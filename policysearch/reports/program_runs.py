"""The runs of a search over a program's parameters."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from policysearch.core.levers import Levers
from policysearch.core.policy import Policy
from policysearch.core.text import as_labels
from policysearch.reports.footer import add_footer, keys_of
from policysearch.reports.states import label_axis
from policysearch.reports.style import COLOURS, add_panels, new_figure, styled

MOST_PANELS = 12
STAGES = {"search": (COLOURS[0], "a run of the search"), "scoring": (COLOURS[3], "a scoring run of the recommendation")}


@styled
def draw_runs(runs: pd.DataFrame, policy: Policy, title: str) -> Figure:
    """Each run's return against each parameter. `runs` is the content of runs.csv."""
    assert isinstance(policy.problem.actions, Levers)
    levers = policy.problem.actions.levers[:MOST_PANELS]
    columns = 1 if len(levers) <= 2 else 2
    rows = math.ceil(len(levers) / columns)
    figure = new_figure(title, height=3.8 if rows == 1 else 0.5 + 2.3 * rows)
    for place, (panel, lever) in enumerate(zip(add_panels(figure, len(levers), columns), levers, strict=True)):
        for stage, own in runs.groupby("stage", sort=False):
            values = own[lever.name].tolist()
            if lever.categories:
                values = [lever.categories.index(label) for label in as_labels(values)]
            colour, label = STAGES[stage]
            panel.scatter(np.array(values), own["return"], s=14, color=colour, alpha=0.6, linewidths=0, label=label)
        label_axis(panel.xaxis, lever)
        if place % columns == 0:
            panel.set_ylabel("return")
        else:
            panel.tick_params(labelleft=False)
    add_footer(figure, keys_of(figure))
    return figure
