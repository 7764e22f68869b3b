"""A policy's value, how sure it is, and how it compares with others."""

from typing import Literal, NamedTuple

import numpy as np

from policysearch.planning.solver import Solution
from policysearch.simulation.monte_carlo import Interval, Sample, standard_error


class Score(NamedTuple):
    """A policy's value from the start distribution."""

    value: float
    value_se: float
    basis: Literal["exact", "sampled", "estimated"]  # computed; from episodes; or in a model that is an estimate
    interval: Interval | None = None  # at 95 %, where the value is not exact and one can be given
    solution: Solution | None = None  # the value in each state
    sample: Sample | None = None  # where episodes were run

    @classmethod
    def of(cls, sample: Sample) -> "Score":
        """The score that is the mean of a sample of episodes."""
        return cls(
            value=sample.mean, value_se=sample.standard_error, basis="sampled", interval=sample.interval, sample=sample
        )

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


def best_rule(rules: dict[str, Score]) -> str:
    """The name of the fixed rule with the highest value."""
    return max(rules, key=lambda name: rules[name].value)


def regret_percent(value: float, optimum: float | None) -> float | None:
    """How far a value is below the optimum, in % of it. None if the optimum is unknown, or is 0 and not reached."""
    if optimum is None or optimum == 0:
        return 0.0 if value == optimum else None
    return 100 * (optimum - value) / abs(optimum)
