"""The scale on which the Gaussian process models returns."""

import numpy as np

from policysearch.numerics.compute import Array

RECENT_SHARE = 0.4  # of the evaluations, which set the unit
FEWEST_RECENT = 8


class Losses:
    """Each return as log(1 + shortfall / unit), where the shortfall is from the best return on the same episodes.

    A bad policy can be ten times worse than a good one, and on a plain scale that would hide the differences among the
    good. But the logarithm of a noisy return is biased. So the unit starts below the usual shortfall, and grows
    past it in a long search, whose shortfalls are mostly noise by then.

    Args:
        returns: (evaluations,), in order.
        blocks: (evaluations,), the number of the set of episodes that each ran on.

    Attributes:
        values: the losses, (evaluations,).
    """

    def __init__(self, returns: Array, blocks: Array) -> None:
        self.tops = np.full(blocks.max() + 1, -np.inf)
        np.maximum.at(self.tops, blocks, returns)
        shortfalls = self.tops[blocks] - returns

        count = len(returns)
        recent = shortfalls[-max(FEWEST_RECENT, int(RECENT_SHARE * count)) :]
        usual = np.median(recent[recent > 0]) if recent.any() else shortfalls.max()
        unit = usual * np.clip(count / 60, 0.5, 2)
        self.unit = max(unit, 1e-4 * shortfalls.max()) or 1.0  # the floor keeps near-ties from being magnified
        self.values = np.log1p(shortfalls / self.unit)

    def as_returns(self, losses: Array, block: int) -> Array:
        """The returns that these losses stand for, on one set of episodes."""
        return self.tops[block] - self.unit * np.expm1(losses)
