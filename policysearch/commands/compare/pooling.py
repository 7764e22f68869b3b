"""One value for runs that differ by their seed alone."""

from typing import Any

import numpy as np

from policysearch.commands.statistics import interquartile_mean, seed_interval
from policysearch.runs.scores import counts, regret_percent

Row = dict[str, Any]
REGRET_DECIMALS = 4  # beyond that is the solvers' error


def _share_their_episodes(scores: list[Row]) -> bool:
    return len({score.get("scoring_seed", score["seed"]) for score in scores}) == 1


def pool(scores: list[Row], optimum: float | None) -> Row:
    """The interquartile mean of some scores, with its interval and regret. A single score keeps its own interval."""
    values = np.array([score["value"] for score in scores])
    value = float(interquartile_mean(values))
    if len(scores) > 1:
        low, high = seed_interval(values) or (None, None)
        if low is not None and high is not None and _share_their_episodes(scores):
            shared = 1.96 * np.median([score["value_se"] for score in scores])  # which their spread cannot show
            low, high = value - np.hypot(value - low, shared), value + np.hypot(high - value, shared)
    else:
        low, high = scores[0].get("value_low"), scores[0].get("value_high")
    is_within = all(map(counts, scores))
    regret = regret_percent(value, optimum) if is_within else None
    return {
        "value": value,
        "basis": scores[0]["basis"],
        "low": low,
        "high": high,
        "regret_percent": None if regret is None else round(regret, REGRET_DECIMALS),
        "risk": np.median([np.nan if score.get("risk") is None else score["risk"] for score in scores]),
        "within_limit": None if scores[0].get("within_limit") is None else is_within,
    }
