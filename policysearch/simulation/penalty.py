"""How a search ranks policies under a limit on risk: by their mean return, less a steep penalty for any excess."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from policysearch.core.policy import Policy
from policysearch.numerics.compute import Array
from policysearch.simulation.monte_carlo import upper_margin

STEEPNESS = 1.0  # the ranges of the returns that are lost as the risk grows from the limit to e times that
SHARP = 1e-9  # a softness that makes no difference
LEAST_LIMIT = 1e-3  # below which the penalty gets no steeper


class Tried(NamedTuple):
    """What some episodes showed of a policy."""

    policy: Policy
    value: float
    risk: float
    risk_spread: float  # the standard deviation of an episode's own
    episodes: int


def pooled(trials: Sequence[Tried]) -> Tried:
    """What several trials of one policy show together."""
    counts = [trial.episodes for trial in trials]
    rows = [(trial.value, trial.risk, trial.risk_spread**2) for trial in trials]
    value, risk, variance = np.average(rows, axis=0, weights=counts)
    return Tried(trials[0].policy, value, risk, np.sqrt(variance), sum(counts))


class Penalty:
    """It also keeps all that was tried, from which the search's last stage picks.

    Args:
        limit: on the risk.
        scoring_episodes: on which the result must prove to be within that, or None if its risk will be computed.

    Attributes:
        softness: the share of the limit over which the penalty sets in, on either side of it. An optimizer that takes
            one step at a time needs some: only then does it give up a little value for much risk, to spend elsewhere.
    """

    def __init__(self, limit: float, scoring_episodes: int | None) -> None:
        self.limit = limit
        self.scoring_episodes = scoring_episodes
        self.softness = 0.0
        self.tried: list[Tried] = []
        self._lowest = np.inf  # of all returns so far
        self._highest = -np.inf
        self._first: Tried | None = None  # of the latest comparison, over all in a row in which it came first

    def provable_limit(self, risk_spread: float) -> float:
        """The most risk that the scoring episodes would show to be within the limit."""
        if self.scoring_episodes is None:
            return self.limit
        return self.limit - upper_margin(risk_spread, self.scoring_episodes)

    @staticmethod
    def statistics(returns: Array, risks: Array) -> Array:
        """All that `merits` needs of arrays (policies, episodes), as a flat array that a checkpoint can keep.

        For each policy: the mean, least and greatest return, and the mean and variance of the risk. Then four
        covariances: of its gain on the first policy with itself, with its own risk and with the first's risk, and of
        those two risks.
        """
        gains = returns - returns.mean(axis=1, keepdims=True)
        gains -= gains[0]
        centred = risks - risks.mean(axis=1, keepdims=True)
        rows = [returns.mean(axis=1), returns.min(axis=1), returns.max(axis=1), risks.mean(axis=1), risks.var(axis=1)]
        for one, other in ((gains, gains), (gains, centred), (gains, centred[0]), (centred, centred[0])):
            rows.append((one * other).mean(axis=1))
        return np.concatenate(rows)

    def _luck(self, first: Tried) -> tuple[float, float]:
        """By how much these episodes raise the value and the risk, as shown by a policy that has been run before.

        An optimizer that races candidates puts its incumbent first. A risk from a few episodes says little, but its
        difference from the incumbent's, on the same episodes, says more.
        """
        earlier = self._first
        self._first = pooled([earlier, first]) if earlier and earlier.policy is first.policy else first
        return first.value - self._first.value, first.risk - self._first.risk

    def merits(self, policies: Sequence[Policy], episodes: int, statistics: Array) -> tuple[Array, Array]:
        """Each policy's penalised mean return, and the standard error of its difference from the first one's."""
        values, lows, highs, risks, risk_variances, *moments = statistics.reshape(-1, len(policies))
        spreads = np.sqrt(risk_variances)
        value_luck, risk_luck = self._luck(Tried(policies[0], values[0], risks[0], spreads[0], episodes))
        values = values - value_luck
        risks = np.clip(risks - risk_luck, 0, 1)
        self.tried += [Tried(*each, episodes) for each in zip(policies, values, risks, spreads, strict=True)]
        self._lowest = min(self._lowest, lows.min())
        self._highest = max(self._highest, highs.max())

        scale = STEEPNESS * ((self._highest - self._lowest) or abs(self._highest) or 1)
        unit = max(self.limit, LEAST_LIMIT)
        overs = risks - [self.provable_limit(spread) for spread in spreads]
        width = max(self.softness, SHARP) * unit
        excesses = width * np.logaddexp(0, overs / width)
        penalties = scale * np.log1p(excesses / unit)

        # The variance of (gain - slope x own risk + the first's slope x the first's risk) in one episode.
        slopes = expit(overs / width) * scale / (unit + excesses)
        gain_variances, with_own, with_first, between = moments
        variances = gain_variances + slopes**2 * risk_variances + slopes[0] ** 2 * risk_variances[0]
        variances += 2 * (slopes[0] * with_first - slopes * with_own - slopes * slopes[0] * between)
        return values - penalties, np.sqrt(variances.clip(0) / max(1, episodes - 1))
