"""Where episodes go, so that a policy class can scale itself by that and not by limits that may be generous."""

from dataclasses import dataclass

import numpy as np

from policysearch.core.text import round_number
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array

FEW_VALUES = 100  # up to which a whole variable's own limits are scale enough
MARGIN = 0.05  # of the width that was reached, added at each end
ROOMY_MARGIN = 1.5  # for weights, which learn badly from values far outside the scale, as better policies can reach


def has_loose_limits(variable: Variable) -> bool:
    """Whether the variable's limits may say little about the values that it takes."""
    return not variable.discrete or (variable.whole and variable.high - variable.low > FEW_VALUES)


@dataclass(frozen=True)
class Visits:
    """What a short trial of simple policies has shown.

    Attributes:
        values: (variables, states), observed under the better of those policies.
        reached: (variables, 2), the range that holds all but the rarest values under any of them.
        best_action: (*action shape, 1), the action that the best of them held. If that one acted at random, it is
            an arbitrary one; with levers none does.
        cut_short: whether even the best of them mostly met an early end, so that a good policy may go much further.
    """

    values: Array
    reached: Array
    best_action: Array
    cut_short: bool = False

    def span(self, row: int, variable: Variable, margin: float = MARGIN) -> tuple[float, float]:
        """The range that was reached, with a margin and in short numbers. It passes a limit only if episodes did."""
        least, most = self.reached[row].tolist()
        width = most - least
        if not has_loose_limits(variable) or not width > 0:
            return variable.low, variable.high
        low = round_number(least - margin * width, width)
        high = round_number(most + margin * width, width)
        if least >= variable.low:
            low = max(low, variable.low)
        if most <= variable.high:
            high = min(high, variable.high)
        return (float(np.floor(low)), float(np.ceil(high))) if variable.whole else (low, high)

    def scale(self, row: int, variable: Variable, margin: float = MARGIN) -> tuple[float, float]:
        """The variable's own limits if they are about right, and otherwise its `span`."""
        low, high = self.span(row, variable, margin)
        least, most = self.reached[row]
        half_width = (variable.high - variable.low) / 2
        if least < variable.low - half_width or most > variable.high + half_width:
            return self.span(row, variable)
        return (variable.low, variable.high) if high - low >= half_width or self.cut_short else (low, high)
