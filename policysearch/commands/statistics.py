"""Summaries across seeds that one lucky run does not sway (Agarwal et al. 2021)."""

import numpy as np
from scipy.special import bdtr

from policysearch.numerics.compute import Array
from policysearch.simulation.monte_carlo import Interval, student_margin

FEWEST_SEEDS = 5  # for an interval; even the whole range of four misses their median one time in eight


def interquartile_mean(values: Array) -> Array:
    """Along the last axis, the mean of the middle half. A value that straddles a quartile counts in part."""
    count = values.shape[-1]
    return np.sort(values) @ np.diff(np.clip(np.arange(count + 1) / count, 0.25, 0.75)) * 2


def seed_interval(values: Array) -> Interval | None:
    """A 95 % interval for the interquartile mean, or None for too few seeds, or seeds that all agree.

    Searches often stall on some seeds, and neither of two usual intervals covers then. So it spans both: Student's,
    and the one between order statistics that covers the median of any distribution.
    """
    count, ordered = len(values), np.sort(values)
    if count < FEWEST_SEEDS or np.ptp(values) <= 1e-9 * np.abs(values).max():
        return None
    centre, margin = float(interquartile_mean(values)), student_margin(values)
    outer = max(0, int((bdtr(np.arange(count), count, 0.5) <= 0.025).sum()) - 1)
    return min(centre - margin, float(ordered[outer])), max(centre + margin, float(ordered[-1 - outer]))


def chance_of_beating(one: Array, other: Array) -> float:
    """That a run of one method is better than a run of the other. A tie counts half."""
    ordered, margin = np.sort(other), 1e-9 * np.abs(one)
    beaten = np.searchsorted(ordered, one - margin, "left") + np.searchsorted(ordered, one + margin, "right")
    return float(beaten.mean() / (2 * len(other)))
