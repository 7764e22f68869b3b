"""What each further rule buys, from searches of `policy=rules` that differ only in `policy.k` and their seed."""

from collections import defaultdict

import numpy as np

from policysearch.commands.compare.labels import Run
from policysearch.commands.statistics import interquartile_mean

COLUMNS = ["problem", "k", "runs", "rules used", "value", "gain on the last k"]
Row = dict[str, object]


def further_rule_rows(runs: list[Run]) -> list[Row]:
    """A row for each k of the longest such series among one problem's runs. There are none for a single k."""
    series: dict[str, dict[int, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run["command"] == "search" and "rules_used" in run:
            other_settings = {key: value for key, value in run["settings"].items() if key != "policy.k"}
            series[str(other_settings)][run["settings"]["policy.k"]].append(run)
    longest = max(series.values(), key=len, default={})
    if len(longest) < 2:
        return []

    rows: list[Row] = []
    last_value = np.nan
    for k, seeds in sorted(longest.items()):
        value = float(interquartile_mean(np.array([run["value"] for run in seeds])))
        used = float(np.median([run["rules_used"] for run in seeds]))
        rows.append(dict(zip(COLUMNS[1:], (k, len(seeds), used, value, value - last_value), strict=True)))
        last_value = value
    return rows
