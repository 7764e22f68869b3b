"""Summaries across seeds that one lucky run does not sway (Agarwal et al. 2021)."""

import numpy as np
from scipy.special import bdtr

from policysearch.numerics.compute import Array
from policysearch.simulation.monte_carlo import Interval, student_margin

FEWEST_SEEDS = 5  # for an interval; even the whole range of four misses their median one time in eight


def interquartile_mean(values: Array) -> Array:
    """Along the last axis, the mean of the middle half. A value that straddles a quartile counts in part."""
    count = values.shape[-1]
    quantile_edges = np.arange(count + 1) / count
    share_in_middle = np.diff(np.clip(quantile_edges, 0.25, 0.75))
    return np.sort(values) @ share_in_middle * 2


def seed_interval(values: Array) -> Interval | None:
    """A 95 % interval for the interquartile mean, or None for too few seeds, or seeds that all agree.

    Searches often stall on some seeds, and neither of two usual intervals covers then. So it spans both: Student's,
    and the one between order statistics that covers the median of any distribution.
    """
    count = len(values)
    if count < FEWEST_SEEDS or np.ptp(values) <= 1e-9 * np.abs(values).max():
        return None
    centre = float(interquartile_mean(values))
    margin = student_margin(values)
    ordered = np.sort(values)
    binomial_cdf = bdtr(np.arange(count), count, 0.5)  # of how many values fall below the median
    trimmed = max(0, int((binomial_cdf <= 0.025).sum()) - 1)  # from each end
    low = min(centre - margin, float(ordered[trimmed]))
    high = max(centre + margin, float(ordered[-1 - trimmed]))
    return low, high


def chance_of_beating(one: Array, other: Array) -> float:
    """The chance that a value drawn from `one` is above one drawn from `other`. A tie counts half."""
    ordered = np.sort(other)
    tolerance = 1e-9 * np.abs(one)
    beaten = np.searchsorted(ordered, one - tolerance, side="left")
    beaten_or_tied = np.searchsorted(ordered, one + tolerance, side="right")
    return float((beaten + beaten_or_tied).mean() / (2 * len(other)))
