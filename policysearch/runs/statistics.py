"""Summaries across seeds that one lucky run does not sway (Agarwal et al. 2021)."""

import numpy as np

from policysearch.core.compute import Array

RESAMPLES = 2000


def interquartile_mean(values: Array) -> Array:
    """Along the last axis, the mean of the middle half. A value that straddles a quartile counts in part."""
    count = values.shape[-1]
    return np.sort(values) @ np.diff(np.clip(np.arange(count + 1) / count, 0.25, 0.75)) * 2


def bootstrap_interval(values: Array) -> tuple[float, float]:
    """Of the interquartile mean, at 95 %. Plain percentiles are too narrow for a few seeds, so they are those that
    Student's t would take (Hesterberg 2015)."""
    from scipy.special import ndtr, stdtrit

    if (count := len(values)) < 2:
        return np.nan, np.nan
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    means = interquartile_mean(np.random.default_rng(0).choice(np.sort(values), (RESAMPLES, count)))
    low, high = np.quantile(means, [tail, 1 - tail])
    return float(low), float(high)


def chance_of_beating(one: Array, other: Array) -> float:
    """That a run of one method is better than a run of the other. A tie counts half."""
    ordered, margin = np.sort(other), 1e-9 * np.abs(one)
    beaten = np.searchsorted(ordered, one - margin, "left") + np.searchsorted(ordered, one + margin, "right")
    return float(beaten.mean() / (2 * len(other)))
