"""A limit on risk, as the user states it. `events.py` ties it to a problem. See docs/risk.md."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from policysearch.core.text import as_labels, exact_number
from policysearch.errors import PolicySearchError, check_choice, check_number
from policysearch.numerics.compute import Array

MEASURES = ("share", "ever")
SLACK = 1e-9  # of the limit, by which rounding may take a computed risk past it


@dataclass(frozen=True)
class RiskLimit:
    """An event to avoid, and how much of it a policy may risk.

    Attributes:
        variable: a state variable, which is read at the end of each year, or any other measure of a year.
        below, above: the event is a value strictly below the one, or strictly above the other.
        equals: the event is this category or value.
        limit: the most risk that is allowed. With None, the risk is only reported.
        measure: "share" is the expected share of the years that end in the event, and "ever" the chance that any does.

    >>> print(ps.RiskLimit("stock", below=25, limit=0.05))
    the share of years with stock below 25
    >>> print(ps.RiskLimit("herd", equals="extinct", measure="ever"))
    the chance of any year with herd at extinct
    """

    variable: str
    below: float | None = None
    above: float | None = None
    equals: float | str | None = None
    limit: float | None = None
    measure: str = "share"

    def __post_init__(self) -> None:
        if not isinstance(self.variable, str | int):
            raise PolicySearchError("A risk needs its event; add risk.variable=NAME, and risk.below or risk.above.")
        object.__setattr__(self, "variable", str(self.variable))
        check_choice("risk.measure", self.measure, MEASURES)
        if isinstance(self.limit, int | float) and 1 < self.limit <= 100:
            raise PolicySearchError(
                f"risk.limit is {self.limit:g}, but it is a share from 0 to 1: for {self.limit:g} %, set it to "
                f"{self.limit / 100:g}."
            )
        for key, bounds in (("below", ()), ("above", ()), ("limit", (0, 1))):
            if getattr(self, key) is not None:
                check_number(f"risk.{key}", getattr(self, key), *bounds)
                object.__setattr__(self, key, float(getattr(self, key)))
        self._check_event()

    def _check_event(self) -> None:
        has_threshold = self.below is not None or self.above is not None
        if has_threshold == (self.equals is not None):
            raise PolicySearchError(
                f"Say which values of {self.variable} to avoid, with risk.below, risk.above or both, or else with "
                "risk.equals alone."
            )
        if self.below is not None and self.above is not None and self.below > self.above:
            raise PolicySearchError(
                f"Every value is below {self.below:g} or above {self.above:g}; swap risk.below and risk.above."
            )

    def holds(self, values: Array) -> Array:
        """Which of these numbers are in the event."""
        if self.equals is not None:
            return values == self.equals
        is_low = values < (-np.inf if self.below is None else self.below)
        is_high = values > (np.inf if self.above is None else self.above)
        return is_low | is_high

    def allows(self, risk: float) -> bool:
        return self.limit is None or risk <= self.limit * (1 + SLACK)

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return asdict(self)

    @property
    def event(self) -> str:
        """In words."""
        if self.equals is not None:
            return f"{self.variable} at {as_labels([self.equals])[0]}"
        sides = {"below": self.below, "above": self.above}
        words = [f"{side} {exact_number(level)}" for side, level in sides.items() if level is not None]
        return f"{self.variable} {' or '.join(words)}"

    def in_short(self) -> str:
        """For a title."""
        event = self.event if self.measure == "share" else f"{self.event} ever"
        return f"risk of {event}" if self.limit is None else f"risk of {event} at most {self.limit:g}"

    def __str__(self) -> str:
        counted = "the share of years" if self.measure == "share" else "the chance of any year"
        return f"{counted} with {self.event}"
