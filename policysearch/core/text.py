"""Labels and numbers as users read them."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any


def as_labels(values: Iterable[Any]) -> tuple[str, ...]:
    """Values as names, in which 3.0 is 3.

    >>> as_labels([3.0, 0.5, "wet"])
    ('3', '0.5', 'wet')
    """
    return tuple(str(int(value)) if isinstance(value, float) and _is_whole(value) else str(value) for value in values)


def exact_number(value: float) -> str:
    """The shortest text that reads back as this very number."""
    return f"{value:z,.0f}" if _is_whole(value) else f"{float(value):,}"


def round_number(value: float, scale: float, digits: int = 4) -> float:
    """To so many significant digits of the value, or of the scale where that is finer."""
    size = min(abs(value), scale)
    return round(value, digits - 1 - math.floor(math.log10(size))) if size > 0 else value


def roundest_between(low: float, high: float) -> float:
    """A number with few digits, with low ≤ it < high.

    >>> roundest_between(783, 842)
    800.0
    """
    if low == 0:
        return 0.0
    magnitude = math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(-magnitude, 20):
        for limit in (round((low + high) / 2, digits), round(low, digits)):
            if low <= limit < high:
                return float(limit)
    return float(low)


def significant_digits(value: float) -> int:
    """How many it takes to write the number.

    >>> significant_digits(1200), significant_digits(0.05)
    (2, 1)
    """
    return len(Decimal(repr(float(value))).normalize().as_tuple().digits)


def plain_number(value: float) -> str:
    """A number to four significant digits, or whole with separators from 1,000."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A number of things.

    >>> counted(1, "site"), counted(1200, "reach", "reaches")
    ('1 site', '1,200 reaches')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _is_whole(value: float) -> bool:
    return float(value).is_integer() and abs(value) < 1e15
