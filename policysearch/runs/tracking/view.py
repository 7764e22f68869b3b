"""The columns and charts that a problem's table opens with, in the terms of MLflow's web page.

They are a saved view of the experiment, since the table would otherwise show no metrics.
"""

import json
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment

from policysearch.runs.scores import counts

VIEW = "policysearch"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
NAME_COLUMN = "attributes.`Run Name`"
NAME_WIDTH = 390  # pixels
FIGURE_WIDTH = 190  # the table does not round, so a figure has up to 17 digits and an exponent

# The widths of the columns, in their order. MLflow leaves out a column that no run has.
COLUMNS = {
    "metrics.`value`": 165,
    "metrics.`regret_percent`": FIGURE_WIDTH,
    "metrics.`risk`": FIGURE_WIDTH,
    "metrics.`gap`": FIGURE_WIDTH,
    "metrics.`simulator_steps`": 140,
    "metrics.`seconds`": FIGURE_WIDTH,
    "tags.`method`": 140,
    "tags.`policy`": 200,
    "runDateAndNestInfo": 100,  # "Created", which MLflow pins beside the name if the window is wide
}

Results = Sequence[Mapping[str, Any]]


def save_view(client: MlflowClient, experiment: Experiment, results: Results) -> None:
    """Save the view that suits these results of the experiment's problem."""
    saved = {"name": VIEW, "createdAt": experiment.creation_time, "state": json.dumps(_view_state(results))}
    text = json.dumps(saved)
    if experiment.tags.get(VIEW_TAG) != text:
        client.set_experiment_tag(experiment.experiment_id, VIEW_TAG, text)


def _view_state(results: Results) -> dict[str, Any]:
    charts = [
        _line_chart("close-up", "value", range=_close_up(results)),
        _line_chart("regret", "regret_percent", scaleType="log"),
        _line_chart("whole", "value"),
    ]
    sections = [  # a chart's title is always its metric, so each has a section to say what it shows
        _section("close-up", "Value, near the best"),
        _section("regret", "Regret in %, on a log scale"),
        _section("whole", "Value, over its whole range"),
        _section("others", "Model metrics", display=False),  # MLflow fills this with a chart of every other metric
    ]
    return {
        "selectedColumns": list(COLUMNS),
        "columnOrder": [NAME_COLUMN, *COLUMNS],
        "columnWidths": {NAME_COLUMN: NAME_WIDTH, **COLUMNS},
        "orderByKey": "metrics.`value`",
        "orderByAsc": False,
        "runsHiddenMode": "FIRST_20_RUNS",
        "compareRunCharts": charts,
        "compareRunSections": sections,
        "isAccordionReordered": True,
    }


def _section(key: str, title: str, display: bool = True) -> dict[str, Any]:
    return {"uuid": f"{VIEW}-{key}", "name": title, "display": display, "isReordered": True, "columns": 1}


def _line_chart(section: str, metric: str, **options: Any) -> dict[str, Any]:
    return {
        "uuid": f"{VIEW}-{section}-chart",
        "type": "LINE",
        "metricSectionId": f"{VIEW}-{section}",
        "metricKey": metric,
        "selectedMetricKeys": [metric],
        "xAxisKey": "step",
        "xAxisScaleType": "linear",
        "scaleType": "linear",
        "lineSmoothness": 0,
        **options,
    }


def _close_up(results: Results) -> dict[str, float]:
    """A range of values that has the best at its top, and the end of a typical search half-way down.

    A search starts far below where it ends, so on the whole range the ends of all curves look the same.
    """
    allowed = [result for result in results if counts(result)] or results
    searches = [result for result in allowed if result["command"] == "search"] or allowed
    optima = [result["optimum"] for result in results if result["optimum"] is not None]
    best = max(optima + [result["value"] for result in allowed])
    typical = median(result["value"] for result in searches)
    shortfall = best - typical
    if shortfall <= 1e-6 * abs(best):
        shortfall = 0.01 * abs(best) or 1.0
    return {"yMin": best - 2 * shortfall, "yMax": best + 0.2 * shortfall}
