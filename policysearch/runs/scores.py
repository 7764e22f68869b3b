"""A policy's value, how sure it is, and how it compares with others."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from policysearch.core.risk import RiskLimit
from policysearch.numerics.compute import Array
from policysearch.planning.solution import Solution
from policysearch.simulation.monte_carlo import Interval, Sample, mean_interval, standard_error

MOST_SAMPLED_RULES = 6  # that a result is compared with


class Risk(NamedTuple):
    """A policy's risk from the start.

    Attributes:
        interval: at 95 %, where it is sampled.
        within_limit: whether it is known to be so; a sampled one's whole interval must be. None if there is no limit.
    """

    value: float
    standard_error: float
    interval: Interval | None
    within_limit: bool | None

    @classmethod
    def exact(cls, risk: float, limit: RiskLimit) -> "Risk":
        return cls(risk, 0.0, None, None if limit.limit is None else limit.allows(risk))

    @classmethod
    def sampled(cls, risks: Array, limit: RiskLimit) -> "Risk":
        risks = risks.clip(0, 1)
        interval = mean_interval(risks, (0, 1))
        assert interval is not None
        is_within = None if limit.limit is None else limit.allows(interval[1])
        return cls(float(risks.mean()), standard_error(risks), interval, is_within)

    def entries(self) -> dict[str, Any]:
        """For result.json."""
        low, high = self.interval or (None, None)
        return {
            "risk": self.value,
            "risk_se": self.standard_error,
            "risk_low": low,
            "risk_high": high,
            "within_limit": self.within_limit,
        }


class Score(NamedTuple):
    """A policy's value from the start distribution."""

    value: float
    value_se: float
    basis: Literal["exact", "sampled", "estimated"]  # computed; from episodes; or in a model that is an estimate
    interval: Interval | None = None  # at 95 %, where the value is not exact and one can be given
    solution: Solution | None = None  # the value in each state
    sample: Sample | None = None  # where episodes were run
    risk: Risk | None = None  # where the problem has an event

    @classmethod
    def of(cls, sample: Sample) -> "Score":
        """The score that is the mean of a sample of episodes."""
        score = cls(sample.mean, sample.standard_error, "sampled", interval=sample.interval, sample=sample)
        if sample.risk_limit is None or sample.risks is None:
            return score
        return score._replace(risk=Risk.sampled(sample.risks, sample.risk_limit))

    @property
    def counts(self) -> bool:
        """Whether the policy keeps to any limit on risk, so that its value may be compared with others."""
        return self.risk is None or self.risk.within_limit is not False

    def gain_on(self, other: "Score") -> dict[str, float | None]:
        """This value less the other, with its standard error and 95 % interval, as entries of result.json."""
        error = float(np.hypot(self.value_se, other.value_se))
        interval = None
        both_sampled = self.basis == other.basis == "sampled"
        if both_sampled and self.sample and other.sample and self.value == self.sample.mean:
            # Both met the same episodes, so the paired differences are more precise than the values.
            error = standard_error(self.sample.returns - other.sample.returns)
            interval = self.sample.gain_interval(other.sample)
        elif self.interval and other.basis != "sampled":
            interval = self.interval[0] - other.value, self.interval[1] - other.value
        if self is other:
            interval = 0.0, 0.0
        low, high = interval or (None, None)
        return {"gain": self.value - other.value, "gain_se": error, "gain_low": low, "gain_high": high}


def best_rule(rules: dict[str, Score]) -> str | None:
    """The name of the fixed rule with the highest value, among those within any limit on risk."""
    return max((name for name in rules if rules[name].counts), key=lambda name: rules[name].value, default=None)


def counts(entries: Mapping[str, Any]) -> bool:
    """`Score.counts` for a score's entries in result.json."""
    return entries.get("within_limit") is not False


def regret_percent(value: float, optimum: float | None) -> float | None:
    """How far a value is below the optimum, in % of it. None if the optimum is unknown, or is 0 and not reached."""
    if optimum is None or optimum == 0:
        return 0.0 if value == optimum else None
    return 100 * (optimum - value) / abs(optimum)
