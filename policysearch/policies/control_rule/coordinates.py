"""The unit cube in which a control rule is searched. It is stretched to fit the states that are visited.

A ramp has two coordinates. Its *tilt* gives no ramp in the middle, and ever steeper ones toward the ends: rising above
the middle, and falling below. Its *place* moves its midpoint through the values that are visited.
"""

from typing import NamedTuple

import numpy as np

from policysearch.core.variables import Variable
from policysearch.core.visits import Visits
from policysearch.numerics.compute import Array
from policysearch.policies.control_rule.layout import OFF
from policysearch.policies.lever_scale import LevelScale

KNOTS = np.linspace(0, 1, 17)
TILTS = (0.05, 0.3, 0.7, 1.0)  # from the middle, at which a ramp has each of the `WIDTHS`; with less, there is none
WIDTHS = (8.0, 1.0, 0.15, 0.01)  # as shares of the variable's span
EVEN_SHARE = 0.3  # of the places, which are spread evenly over the span and not by how often values are visited
RESTING_SHARE = 0.6  # of the coordinate of a lever's base, which leaves that at the lowest setting


class RampScale(NamedTuple):
    """The values of one variable at even intervals of a ramp's place."""

    places: Array

    @classmethod
    def of(cls, row: int, variable: Variable, visits: Visits | None) -> "RampScale":
        low, high = visits.span(row, variable) if visits else (variable.low, variable.high)
        if variable.whole:
            low, high = low - 0.5, high + 0.5
        even = np.linspace(low, high if high > low else low + 1, len(KNOTS))
        if visits is None:
            return cls(even)
        visited = np.quantile(visits.values[row], KNOTS).clip(even[0], even[-1])
        visited[[0, -1]] = even[[0, -1]]
        return cls(EVEN_SHARE * even + (1 - EVEN_SHARE) * visited)

    @property
    def span(self) -> float:
        return float(self.places[-1] - self.places[0])

    def ends(self, tilt: float, place: float) -> tuple[float, float]:
        """Where the ramp is 0 and 1. It reaches 1 within the span, so that a gentle one is nearly as none."""
        steepness = abs(2 * tilt - 1)
        if steepness < TILTS[0]:
            return OFF, OFF
        half_width = self.span * np.exp(np.interp(steepness, TILTS, np.log(WIDTHS))) / 2
        middle = np.interp(place, KNOTS, self.places)
        if tilt > 0.5:
            return middle - half_width, min(middle + half_width, self.places[-1])
        return middle + half_width, max(middle - half_width, self.places[0])

    def point(self, start: float, end: float) -> tuple[float, float]:
        """A tilt and a place that give these ends, or come near."""
        if start == OFF:
            return 0.5, 0.5
        middle = (start + end) / 2
        if not self.places[0] < end < self.places[-1]:
            middle = np.clip(middle, self.places[len(KNOTS) // 4], self.places[-len(KNOTS) // 4])
        width = max(2 * abs(middle - start) / self.span, WIDTHS[-1])
        steepness = np.interp(-np.log(width), -np.log(WIDTHS), TILTS)
        tilt = 0.5 + steepness / 2 if end >= start else 0.5 - steepness / 2
        return float(tilt), float(np.interp(middle, self.places, KNOTS))


def base_and_full(scale: LevelScale, of_base: float, of_full: float) -> tuple[float, float]:
    """A lever's two settings, from their coordinates."""
    return scale.setting((of_base - RESTING_SHARE) / (1 - RESTING_SHARE)), scale.setting(of_full)


def level_point(scale: LevelScale, base: float, full: float) -> tuple[float, float]:
    """The inverse of `base_and_full`."""
    above_lowest = scale.coordinate(base)
    of_base = RESTING_SHARE + above_lowest * (1 - RESTING_SHARE) if above_lowest else RESTING_SHARE / 2
    return of_base, scale.coordinate(full)
